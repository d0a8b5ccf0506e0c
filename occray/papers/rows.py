"""The runs that check the papers' claims, each with the same compute."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from occray.config import changed_settings
from occray.errors import OccrayError
from occray.recipes import PRESETS, recipe_settings
from occray.settings import Settings
from occray.training.hardware import flops_per_face

PAPERS = ("bfl", "oreo")
_METHOD_SECTIONS = ("occlusion.", "bfl.", "oreo.", "oreo_bfl.")


@dataclass(frozen=True)
class Row:
    name: str
    paper: str  # also the recipe whose compute it gets
    recipe: str
    changes: dict[str, Any] = field(default_factory=dict)
    is_main: bool = True  # the others get one seed


def _oreo_without(*parts: str) -> dict[str, bool]:
    return {f"oreo.{part}": False for part in parts}


ROWS = (
    Row("baseline", "bfl", "baseline"),
    Row("hybrid", "bfl", "hybrid"),
    Row("bfl", "bfl", "bfl"),
    *(Row(f"bfl-{weight}", "bfl", "bfl", {"bfl.occluded_weight": weight}, False) for weight in (0.1, 0.3, 0.7, 0.9)),
    Row("robust", "bfl", "robust"),
    Row("backbone", "oreo", "oreo", _oreo_without("attention", "balanced_sampling", "triplet")),
    Row("oan", "oreo", "oreo", _oreo_without("balanced_sampling", "triplet"), False),
    Row("obs", "oreo", "oreo", _oreo_without("attention", "triplet"), False),
    Row("obs-stl", "oreo", "oreo", _oreo_without("attention"), False),
    Row("oreo", "oreo", "oreo"),
    Row("oreo-bfl", "oreo", "oreo-bfl"),
)


def shared_changes(changes: Mapping[str, Any]) -> dict[str, Any]:
    if own := [key for key in changes if key == "recipe" or key.startswith(_METHOD_SECTIONS)]:
        raise OccrayError(f"each row has its own {own[0]}; give only settings that all rows share.")
    if changes.get("train.max_steps"):
        raise OccrayError("train.max_steps would give the rows unequal compute; shorten them with --train.epochs.")
    return {key: value for key, value in changes.items() if key != "preset"}


def plan_runs(preset: str, changes: Mapping[str, Any], seeds: int, paper: str | None) -> dict[str, list[Settings]]:
    """By row, the settings of each seed. `changes` apply to all, and their `train.epochs` is BFL's."""
    models = {name: changed_settings(_on_papers_schedule(name, name, preset), changes) for name in PAPERS}
    if models["oreo"].model == models["bfl"].model:  # on one network, the two papers' rows compare too
        models["oreo"] = models["bfl"]
    budgets = {name: settings.train.epochs * flops_per_face(settings) for name, settings in models.items()}

    runs = {}
    for row in (row for row in ROWS if paper in (None, row.paper)):
        settings = changed_settings(_on_papers_schedule(row.recipe, row.paper, preset), changes, row.changes)
        epochs = max(1, round(budgets[row.paper] / flops_per_face(settings)))
        runs[row.name] = [
            changed_settings(settings, {"train.epochs": epochs, "seed": settings.seed + number})
            for number in range(seeds if row.is_main else 1)
        ]
    return runs


def _on_papers_schedule(recipe: str, paper: str, preset: str) -> Settings:
    """A recipe may have a network and a schedule of its own, but a paper's rows may differ only in their method."""
    if paper == "oreo":
        return recipe_settings(recipe, preset)
    method = recipe_settings(recipe, "paper")  # other presets tune it for their own networks
    return replace(PRESETS[preset](), recipe=recipe, preset=preset, occlusion=method.occlusion, bfl=method.bfl)
