"""Whether a command may go on with what an earlier one began."""

from collections.abc import Collection
from dataclasses import asdict

from occray.config import flatten
from occray.errors import OccrayError
from occray.settings import Settings
from occray.storage.location import Location

# These change how and where a run is computed, but not what it learns.
FREE_ON_RESUME = {
    *("train.max_steps", "train.workers", "train.cpus_per_worker", "train.device", "train.precision"),
    *("train.compile", "train.checkpoint_every", "train.checkpoints_kept", "train.log_every"),
    *("train.resource_timeout", "train.faces_per_pass", "loader.on_cpu", "loader.cache", "tracking.send_faces"),
    *(f"validation.{name}" for name in ("every", "test_images", "test_pairs", "test_occluders", "test_protocol")),
    "occlusion.cutouts",  # they may move, since their content is checked
}


def check_same_settings(before: Settings, now: Settings, free: Collection[str], folder: Location) -> None:
    old, new = flatten(asdict(before)), flatten(asdict(now))
    if changed := [key for key in new if key not in free and key in old and old[key] != new[key]]:
        differences = ", ".join(f"{key} was {old[key]} and is now {new[key]}" for key in changed[:4])
        raise OccrayError(f"{folder} has other settings: {differences}; repeat its command, or change --out.")


def check_same_data(before: dict[str, str | None], now: dict[str, str | None], folder: Location) -> None:
    """Both hold `Loader.data_facts`."""
    if before["data"] != now["data"]:
        raise OccrayError(f"{folder} was trained on other faces ({before['store']}); choose another --out.")
    if before["attributes"] != now["attributes"]:
        raise OccrayError(f"the store's attribute labels have changed since {folder} began; change --out.")
    if before.get("cutouts") != now.get("cutouts"):
        raise OccrayError(f"{folder} began with other cut-outs; give those as --occlusion.cutouts, or change --out.")
