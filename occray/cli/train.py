"""Train a recipe on a store, or resume its run."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args

import occray
from occray.errors import OccrayError
from occray.recipes import PRESETS, RECIPES
from occray.settings import Settings


def add_arguments(parser: ArgumentParser, out: str = "RUN", default_recipe: str = "bfl") -> None:
    add_settings_arguments(parser, default_recipe)
    add_out_argument(parser, out)


def add_out_argument(parser: ArgumentParser, out: str) -> None:
    parser.add_argument("--out", required=True, metavar=out, help="a folder or s3://…; repeat the command to resume")


def add_settings_arguments(
    parser: ArgumentParser, default_recipe: str | None = "bfl", default_preset: str = "paper"
) -> None:
    if default_recipe:
        recipes = f"{', '.join(RECIPES)} (default: {default_recipe}, or a job script's own)"
        parser.add_argument("--recipe", metavar="NAME", help=recipes)
    parser.add_argument("--preset", metavar="NAME", help=f"{', '.join(PRESETS)} (default: {default_preset})")
    parser.add_argument("--data", required=True, metavar="STORE", help="made by `occray prepare`; a folder or s3://…")
    parser.add_argument("--config", type=Path, metavar="FILE", help="YAML that changes the recipe's settings")
    parser.epilog = "\n".join(["settings, as --SECTION.KEY VALUE:", *_describe(Settings)])
    parser.set_defaults(settings=[], default_recipe=default_recipe, default_preset=default_preset)


def run(arguments: Namespace) -> None:
    print(occray.train(arguments.data, arguments.out, **chosen_settings(arguments)))


def chosen_settings(arguments: Namespace) -> dict[str, Any]:
    from occray.config import read_config, resolve_settings  # quick to import, so a typing error is reported at once

    config, overrides = read_config(arguments.config), parse_overrides(arguments.settings)
    settings = resolve_settings(
        arguments.recipe, arguments.preset, config, overrides, arguments.default_recipe, arguments.default_preset
    )
    return {"recipe": settings.recipe, "preset": settings.preset, "config": config, "overrides": overrides}


def parse_overrides(words: list[str]) -> dict[str, Any]:
    from occray.config import parse_value

    texts: dict[str, list[str]] = {}
    for word in words:
        if word.startswith("--"):
            key, *value = word[2:].split("=", 1)
            texts[key] = value
        elif texts:
            value.append(word)
        else:
            raise OccrayError(f"unexpected argument {word!r}; give settings as --SECTION.KEY VALUE.")
    for key, value in texts.items():
        if not value:
            raise OccrayError(f"--{key} has no value; give settings as --SECTION.KEY VALUE.")
    return {key: parse_value(key, ",".join(part.strip(",") for part in value)) for key, value in texts.items()}


def _describe(section: Any, prefix: str = "") -> Iterator[str]:
    for field in fields(section):
        inner = next(filter(is_dataclass, (field.type, *get_args(field.type))), None)
        if inner:
            yield from _describe(inner, f"{field.name}.")
        elif field.metadata:
            yield f"  --{prefix + field.name:<25} {field.metadata['description']}"
