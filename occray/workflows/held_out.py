"""Faces that a run never saw: the identities that it held out of its store."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import yaml

from occray.data.split import hold_out
from occray.data.store import MANIFEST, Store
from occray.errors import OccrayError
from occray.evaluation.opening import Scorer, open_protocol
from occray.evaluation.request import Request
from occray.evaluation.sets.sources import Source
from occray.storage import local_copy, locate

_REMEDY = "give other faces as --images, or a .bin as --pairs"


@dataclass(frozen=True)
class Training:
    run: str
    store: str
    fingerprint: str
    identities: int  # the most that it held out


@dataclass(frozen=True)
class Opened:
    protocol: Scorer
    source: Source | None
    about: str


def open_unseen(request: Request, models: Sequence[str | Path]) -> Opened:
    """With no faces given, the runs' own store is used. Of a store that a run learnt from, only the rest counts."""
    trainings = [training for model in models if (training := _training(model))]
    if implied := request.lacks_faces:
        request = replace(request, images=_own_store(models[0], trainings))
    about = " in ".join(str(part) for part in (request.pairs or request.protocol, request.images) if part)

    def unseen_rows(store: Store) -> np.ndarray:
        nonlocal about
        if not (on_it := [each for each in trainings if each.fingerprint == store.manifest.fingerprint]):
            if implied:
                raise OccrayError(f"the store {request.images} has changed since {trainings[0].run} began; {_REMEDY}.")
            return np.arange(store.manifest.images)
        fewest = min(on_it, key=lambda each: each.identities)  # a smaller hold-out is part of any larger one
        split = hold_out(store.identity, fewest.identities)
        if not len(split.held_rows):
            raise OccrayError(f"{fewest.run} trained on every face of {request.images}; {_REMEDY}.")
        about = f"the {len(split.held_identities):,} identities held out of {request.images}"
        return split.held_rows

    return Opened(*open_protocol(request, unseen_rows), about)


def _own_store(model: str | Path, trainings: list[Training]) -> str:
    if not trainings:
        raise OccrayError(f"{model} is not a run folder with faces of its own to score on; {_REMEDY}.")
    first = trainings[0]
    if others := [each.run for each in trainings if each.fingerprint != first.fingerprint]:
        raise OccrayError(f"{first.run} and {others[0]} trained on different stores; {_REMEDY}.")
    if not (locate(first.store) / MANIFEST).is_file():
        raise OccrayError(
            f"the store of {first.run} is no longer at {first.store}; give it, or other faces, as --images."
        )
    return first.store


def _training(model: str | Path) -> Training | None:
    path = local_copy(model)
    candidates = [path] if path.is_dir() else path.absolute().parents[:2] if path.suffix == ".safetensors" else []
    if not (run := next((folder for folder in candidates if (folder / "run.json").is_file()), None)):
        return None
    try:
        info, config = json.loads((run / "run.json").read_bytes()), yaml.safe_load((run / "config.yaml").read_bytes())
        return Training(str(model), info["store"], info["data"], int(config["validation"]["identities"]))
    except (ValueError, KeyError, TypeError, yaml.YAMLError):
        raise OccrayError(f"run.json or config.yaml in {run} is damaged; restore it.") from None
