"""What a sweep searches. `occlusion.sizes.0` names the first of a list setting's values."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from occray.config import changed_settings, flatten, read_yaml
from occray.errors import OccrayError
from occray.run_folder.resuming import FREE_ON_RESUME
from occray.settings import UNIT_REFERENCE_SIZE, Settings

Values = dict[str, Any]  # a trial's, by key


@dataclass(frozen=True)
class Range:
    """Of whole numbers, if both ends are."""

    min: float
    max: float
    log: bool = False


Space = dict[str, Range | list[Any]]  # a list holds choices


def default_space(settings: Settings, fixed: Collection[str]) -> Space:
    space: Space = {}
    if settings.bfl:
        space["bfl.occluded_weight"] = Range(0.1, 0.9)
    if settings.oreo and settings.oreo.triplet:
        space["oreo.triplet_margin"] = Range(0.05, 0.5)
    if settings.occlusion and settings.occlusion.share:
        space["occlusion.share"] = Range(0.3, 0.9)
    if settings.occlusion and settings.occlusion.name == "shapes":
        space["occlusion.area.1"] = Range(max(0.2, settings.occlusion.area[0]), max(0.7, settings.occlusion.area[1]))
    elif units := settings.occlusion:
        for number, size in enumerate(units.sizes):
            space[f"occlusion.sizes.{number}"] = Range(-(-size // 2), min(UNIT_REFERENCE_SIZE, size * 3 // 2 + 1))
        for number, count in enumerate(units.counts):
            space[f"occlusion.counts.{number}"] = Range(-(-count // 4), count * 3 // 2 + 1)
    space = {key: domain for key, domain in space.items() if _split(key)[0] not in fixed}
    if not space:
        raise OccrayError(f"recipe {settings.recipe!r} leaves no λ, margin or occlusion to search; add --space FILE.")
    return space


def read_space(path: Path, settings: Settings) -> Space:
    """Each end and each choice is tried on `settings`, so that a mistake shows before the first trial."""
    example = "optimizer.lr: {min: 0.001, max: 0.01, log: true}"
    space = _domains(read_yaml(path, example), "", settings)
    if not space:
        raise OccrayError(f"{path} names nothing to search; write lines such as {example!r}.")
    return space


def trial_settings(settings: Settings, values: Values) -> Settings:
    changes: dict[str, Any] = {}
    for key, value in values.items():
        name, place = _split(key)
        if place is None:
            changes[name] = value
        else:
            changes.setdefault(name, flatten(asdict(settings))[name])[place] = value
    return changed_settings(settings, changes)


def value_of(settings: Settings, key: str) -> Any:
    name, place = _split(key)
    value = flatten(asdict(settings)).get(name)
    if place is not None and not (isinstance(value, list) and place < len(value)):
        raise OccrayError(f"{name} is {value}, which has no place {place}; places of a list count from 0.")
    return value if place is None else value[place]  # type: ignore[index]


def _domains(tree: Mapping[Any, Any], prefix: str, settings: Settings) -> Space:
    space: Space = {}
    for name, content in tree.items():
        key = f"{prefix}{name}".lower().replace("-", "_")
        if isinstance(content, Mapping) and not {"min", "max"} & {str(inner).lower() for inner in content}:
            space |= _domains(content, f"{key}.", settings)
        elif key.startswith(("validation.", "tracking.")) or key in FREE_ON_RESUME:
            raise OccrayError(f"{key} cannot be searched, because all trials must be run and scored alike; drop it.")
        else:
            space[key] = _domain(key, content, settings)
    return space


def _domain(key: str, content: Any, settings: Settings) -> Range | list[Any]:
    def checked(value: Any) -> Any:
        value_of(settings, key)
        return value_of(trial_settings(settings, {key: value}), key)  # of the setting's own type

    if isinstance(content, list) and content:
        return [checked(choice) for choice in content]
    if isinstance(content, Mapping):
        given = {str(name).lower(): value for name, value in content.items()}
        if given.keys() - {"log"} == {"min", "max"} and isinstance(log := given.get("log", False), bool):
            least, most = checked(given["min"]), checked(given["max"])
            if {type(least), type(most)} <= {int, float} and least < most and not (log and least <= 0):
                return Range(least, most, log)
    raise OccrayError(f"{key} is {content!r}; give choices as [a, b], or {{min: a, max: b}} with a < b (log: 0 < a).")


def _split(key: str) -> tuple[str, int | None]:
    name, _, last = key.rpartition(".")
    return (name, int(last)) if last.isdecimal() else (key, None)
