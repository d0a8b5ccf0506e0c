"""Named parts that users can add to: backbones, heads and occlusions.

A name in a config or model file only ever picks from what is registered. It never imports anything.
"""

import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from occray.errors import OccrayError, unknown_name

UserParts = dict[tuple[str, str], Callable[..., Any]]  # by kind and name

user_parts: UserParts = {}


class Registry:
    def __init__(self, kind: str, built_in: dict[str, Callable[..., Any]]) -> None:
        self.kind, self.built_in = kind, built_in

    def register[Factory: Callable[..., Any]](self, name: str) -> Callable[[Factory], Factory]:
        """A decorator that makes a class or function available under `name`."""
        if name in self.built_in:
            raise OccrayError(f"the {self.kind} {name!r} is built in; give yours another name.")

        def add(factory: Factory) -> Factory:
            user_parts[self.kind, name] = factory
            return factory

        return add

    def __getitem__(self, name: str) -> Callable[..., Any]:
        known = self.built_in | {own: factory for (kind, own), factory in user_parts.items() if kind == self.kind}
        if name not in known:
            raise OccrayError(f"{unknown_name(self.kind, name, known)} For one of your own, add --plugin FILE.")
        return known[name]


def load_plugin(file: Path) -> None:
    """Run a Python file that the user named, so that it can register its parts."""
    name = f"occray_plugin_{file.stem}"
    spec = importlib.util.spec_from_file_location(name, file)
    if not file.is_file() or spec is None or spec.loader is None:
        raise OccrayError(f"the plugin {file} is not a Python file; give the path of one.")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
