"""From a recipe, a YAML file and overrides to checked settings, and back to YAML."""

from collections.abc import Mapping
from dataclasses import asdict
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import ConfigDict, TypeAdapter, ValidationError

from occray.errors import OccrayError
from occray.recipes import RECIPES, recipe_settings
from occray.settings import Settings

type Config = str | Path | Mapping[str, Any] | None  # a YAML file, or what one holds


def resolve_settings(
    recipe: str | None = None,
    preset: str | None = None,
    config: Config = None,
    overrides: Mapping[str, Any] | None = None,
    default_recipe: str = "bfl",
    default_preset: str = "paper",
) -> Settings:
    """Later sources win: the recipe at its preset, then the file, then `overrides`."""
    from_file = read_config(config)
    recipe = _agreed("recipe", recipe, from_file.pop("recipe", None)) or default_recipe
    preset = _agreed("preset", preset, from_file.pop("preset", None)) or default_preset
    return changed_settings(recipe_settings(recipe, preset), from_file, flatten(overrides or {}))


def changed_settings(settings: Settings, *layers: Mapping[str, Any]) -> Settings:
    values = flatten(asdict(settings))
    for changes in layers:
        for key in changes:
            if key not in values or key in ("recipe", "preset"):
                raise _not_a_setting(key, settings.recipe, settings.preset)
        if "head.name" in changes and changes["head.name"] != values["head.name"]:
            values |= {"head.scale": None, "head.margin": None}  # those were the other head's
        values |= changes
    return _checked(values)


def recorded_settings(file: Path) -> Settings:
    """What a run or sweep began with. A setting added to occray since has its default, not the recipe's value."""
    return _checked(read_config(file))


def read_config(config: Config) -> dict[str, Any]:
    """To use a file twice, pass this result on: a pipe is empty the second time."""
    if isinstance(config, Mapping):
        return flatten(config)
    return flatten(read_yaml(Path(config), example="train.epochs: 10")) if config else {}


def read_yaml(path: Path, example: str) -> dict[str, Any]:
    try:
        content = yaml.load(path.read_bytes(), _StrictLoader) or {}
    except yaml.YAMLError as error:
        raise OccrayError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict):
        raise OccrayError(f"{path} holds no settings; write lines such as {example!r}.")
    return content


def parse_value(key: str, text: str) -> Any:
    """A value from the command line. Lists may go without their brackets."""
    try:
        return yaml.load(f"[{text}]" if "," in text and not text.startswith("[") else text, _StrictLoader)
    except yaml.YAMLError:
        raise OccrayError(f"--{key} has the unreadable value {text!r}; write lists as [0.8,1].") from None


def to_yaml(settings: Settings) -> str:
    used = {name: section for name, section in asdict(settings).items() if section is not None}
    return yaml.safe_dump(used, sort_keys=False, default_flow_style=None, width=120)


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"train": {"epochs": 2}} becomes {"train.epochs": 2}. Empty sections vanish."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        key = f"{prefix}{name}".lower().replace("-", "_")
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{key}.")
        elif value is not None or "." in key:
            flat[key] = list(value) if isinstance(value, tuple) else value
    return flat


def _checked(values: dict[str, Any]) -> Settings:
    tree: dict[str, Any] = {}
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        (tree.setdefault(section, {}) if section else tree)[name] = value
    try:
        # Inside a tuple, because pydantic takes no config for a bare dataclass.
        return TypeAdapter(tuple[Settings], config=ConfigDict(allow_inf_nan=False)).validate_python([tree])[0]
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(part for part in problem["loc"][:3] if isinstance(part, str))
        raise OccrayError(f"{key} is {values.get(key)!r}: {problem['msg'].lower()}.") from None


def _agreed(key: str, given: str | None, from_file: Any) -> str | None:
    if given and from_file and given != from_file:
        raise OccrayError(f"the {key} is {given!r} but the config file says {from_file!r}; drop one of them.")
    return given or (from_file and str(from_file))


def _not_a_setting(key: str, recipe: str, preset: str) -> OccrayError:
    keys = {name: flatten(asdict(recipe_settings(name, preset))).keys() - {"recipe", "preset"} for name in RECIPES}
    if users := [name for name in RECIPES if key in keys[name]]:
        return OccrayError(f"recipe {recipe!r} does not use {key}; drop it, or choose {' or '.join(users)}.")
    same_name = [known for known in sorted(keys[recipe]) if known.split(".")[-1] == key.split(".")[-1]]
    nearest = get_close_matches(key, same_name or keys[recipe], n=1, cutoff=0)[0]
    return OccrayError(f"unknown setting {key!r}; did you mean {nearest!r}?")


class _StrictLoader(yaml.SafeLoader):
    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        """PyYAML reads torchrun's range 1:4 in base 60, as 64."""
        if node.tag.endswith(":int") and ":" in node.value:
            return [int(part) for part in node.value.split(":")]
        return super().construct_object(node, deep)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML keeps only the last of two equal keys, which would silently drop a whole section."""
        keys = [key.value for key, _ in node.value]
        for key, _ in node.value:
            if keys.count(key.value) > 1:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)
