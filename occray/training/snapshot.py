"""Training's state as tensors on the host, so that training can go on while they are written."""

import json
import zlib
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, NamedTuple

import torch
from torch import Tensor

from occray.models.networks import network_kind
from occray.models.saved import TRAINING_ONLY
from occray.settings import Settings
from occray.share import Share
from occray.training.step import TrainStep

CLASSES_PER_PIECE = 2**16  # reading or writing a file copies it, so none may be large
_NETWORK, _OBJECTIVE, _OPTIMIZER = "network.", f"{TRAINING_ONLY}objective.", f"{TRAINING_ONLY}optimizer."


class Snapshot(NamedTuple):
    """All that the workers share, or else a piece of Partial FC's table."""

    step: int
    tensors: dict[str, Tensor]
    description: dict[str, Any]
    classes: range | None = None  # of a piece

    @property
    def pieces(self) -> list[range]:
        """Those that belong with it."""
        return [range(*ends) for ends in self.description.get("pieces", [])]

    def checksum(self) -> int:
        total = zlib.crc32(json.dumps([self.step, self.description.get("scaler"), str(self.pieces)]).encode())
        for name, tensor in sorted(self.tensors.items()):
            total = zlib.crc32(tensor.reshape(-1).view(torch.uint8).numpy().data, zlib.crc32(name.encode(), total))
        return total


def take_snapshots(step: int, state: TrainStep, settings: Settings) -> list[Snapshot]:
    """This worker's pieces, and then the first worker's copy of the rest."""
    snapshots, pieces = [], list[range]()
    if table := state.table:
        owned, workers = table.sample.owned, state.share.workers
        pieces = [piece for rank in range(workers) for piece in _split(Share(rank, workers).of(table.sample.total))]
        for piece in _split(owned):
            rows = {name: tensor[_within(owned, piece)] for name, tensor in table.tensors.items()}
            snapshots.append(Snapshot(step, _copied(rows), {}, piece))
    if state.share.rank == 0:
        description = {"model": asdict(settings.model), "kind": network_kind(settings)}
        training = {"scaler": state.scaler.state_dict(), "pieces": [[piece.start, piece.stop] for piece in pieces]}
        snapshots.append(Snapshot(step, _copied(_shared_tensors(state)), description | training))
    return snapshots


def restore(snapshots: Iterable[Snapshot], state: TrainStep) -> None:
    """Pieces may come from another number of workers."""
    for snapshot in snapshots:
        if snapshot.classes and state.table:
            owned, piece = state.table.sample.owned, snapshot.classes
            for name, tensor in state.table.tensors.items():
                tensor[_within(owned, piece)] = snapshot.tensors[name][_within(piece, owned)]
            continue
        for name, tensor in _shared_tensors(state).items():
            tensor.copy_(snapshot.tensors[name])
        if snapshot.description["scaler"]:
            state.scaler.load_state_dict(snapshot.description["scaler"])


def _shared_tensors(state: TrainStep) -> dict[str, Tensor]:
    """The live ones. The network's have a model's names, so that a checkpoint opens as one."""
    parameters = dict(state.objective.named_parameters())
    in_table = {name for name in parameters if state.table and name.startswith("head.")}
    tensors = {
        name.removeprefix(_NETWORK) if name.startswith(_NETWORK) else _OBJECTIVE + name: tensor
        for name, tensor in state.objective.state_dict().items()
        if name not in in_table
    }
    for name, parameter in parameters.items():
        for slot, value in state.optimizer.state[parameter].items():
            if not (name in in_table and value.ndim):
                tensors[f"{_OPTIMIZER}{name}/{slot}"] = value
    return tensors


def _copied(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}


def _split(classes: range) -> list[range]:
    return [classes[first : first + CLASSES_PER_PIECE] for first in range(0, len(classes), CLASSES_PER_PIECE)]


def _within(outer: range, other: range) -> slice:
    """Where the classes that both have lie in `outer`."""
    return slice(max(0, other.start - outer.start), max(0, other.stop - outer.start))
