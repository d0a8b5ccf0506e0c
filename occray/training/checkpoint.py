"""All training state in one safetensors file, which appears whole or not at all. It also opens as a model."""

import json
import re
import zlib
from dataclasses import asdict
from typing import Any, NamedTuple

import torch
from torch import Tensor

from occray.errors import OccrayError
from occray.models.networks import network_kind
from occray.models.saved import TRAINING_ONLY, load_tensors, network_weights, save_tensors
from occray.settings import Settings
from occray.storage.location import Location
from occray.training.step import TrainStep

_NETWORK, _OBJECTIVE, _OPTIMIZER = "network.", f"{TRAINING_ONLY}objective.", f"{TRAINING_ONLY}optimizer."


class Snapshot(NamedTuple):
    """A copy on the host, so that training can go on while it is written."""

    step: int
    tensors: dict[str, Tensor]
    description: dict[str, Any]

    def checksum(self) -> int:
        total = zlib.crc32(json.dumps([self.step, self.description["scaler"]]).encode())
        for name, tensor in sorted(self.tensors.items()):
            total = zlib.crc32(tensor.reshape(-1).view(torch.uint8).numpy().data, zlib.crc32(name.encode(), total))
        return total


def take_snapshot(step: int, state: TrainStep, settings: Settings) -> Snapshot:
    tensors = {
        name.removeprefix(_NETWORK) if name.startswith(_NETWORK) else _OBJECTIVE + name: tensor
        for name, tensor in state.objective.state_dict().items()
    }
    for name, parameter in state.objective.named_parameters():
        tensors |= {f"{_OPTIMIZER}{name}/{slot}": value for slot, value in state.optimizer.state[parameter].items()}
    description = {"model": asdict(settings.model), "kind": network_kind(settings), "scaler": state.scaler.state_dict()}
    return Snapshot(step, {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}, description)


def restore(snapshot: Snapshot, state: TrainStep) -> None:
    network = {_NETWORK + name: tensor for name, tensor in network_weights(snapshot.tensors).items()}
    state.objective.load_state_dict(network | _section(snapshot.tensors, _OBJECTIVE))
    for name, parameter in state.objective.named_parameters():
        # A fused optimiser needs its moments in their parameter's memory layout.
        state.optimizer.state[parameter] = {
            slot: value.to(state.device, copy=True) if slot == "step" else torch.empty_like(parameter).copy_(value)
            for slot, value in _section(snapshot.tensors, f"{_OPTIMIZER}{name}/").items()
        }
    if snapshot.description["scaler"]:
        state.scaler.load_state_dict(snapshot.description["scaler"])


class Checkpoints:
    def __init__(self, folder: Location) -> None:
        self.folder = folder

    def file(self, step: int) -> Location:
        return self.folder / f"step-{step:08}.safetensors"

    def steps(self) -> list[int]:
        names = (re.fullmatch(r"step-(\d{8,})\.safetensors", name) for name in self.folder.files())
        return sorted(int(name[1]) for name in names if name)

    def save(self, snapshot: Snapshot) -> None:
        with self.file(snapshot.step).writing() as file:
            save_tensors(file, snapshot.tensors, snapshot.description | {"checksum": snapshot.checksum()})

    def best_step(self, scores: dict[int, float]) -> int | None:
        """The latest of those with the highest validation score."""
        return max(filter(scores.__contains__, reversed(self.steps())), key=scores.__getitem__, default=None)

    def prune(self, step: int, last: int, scores: dict[int, float]) -> None:
        """Of those up to `step`, keep the `last` few and the one with the best score."""
        for old in set([saved for saved in self.steps() if saved <= step][:-last]) - {self.best_step(scores)}:
            self.file(old).delete()

    def load(self, step: int) -> Snapshot:
        with self.file(step).reading() as file:
            snapshot = Snapshot(step, *load_tensors(file))
        if "scaler" not in snapshot.description or snapshot.checksum() != snapshot.description.get("checksum"):
            raise OccrayError(f"{self.file(step)} is damaged; restore or remove it.")
        return snapshot

    def newest_whole_step(self) -> int:
        steps = self.steps()
        for step in reversed(steps):
            try:
                return self.load(step).step
            except OccrayError:
                print(f"{self.file(step)} is damaged, and is passed over.")
        if steps:
            raise OccrayError(f"every checkpoint in {self.folder} is damaged; restore one, or choose another --out.")
        return 0


def _section(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
