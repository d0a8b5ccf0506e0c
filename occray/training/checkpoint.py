"""All training state in one safetensors file, which appears whole or not at all."""

from pathlib import Path

import torch
from torch import Tensor

from occray.models.saved import load_tensors, save_tensors
from occray.training.step import TrainStep

KEPT = 2


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def latest_step(self) -> int:
        return max(self._steps(), default=0)

    def save(self, step: int, state: TrainStep) -> None:
        tensors = {f"objective.{name}": tensor for name, tensor in state.objective.state_dict().items()}
        for name, parameter in state.objective.named_parameters():
            tensors |= {f"optimizer.{name}/{slot}": value for slot, value in state.optimizer.state[parameter].items()}
        save_tensors(self._file(step), tensors, {"step": step, "scaler": state.scaler.state_dict()})
        for old in self._steps()[:-KEPT]:
            self._file(old).unlink()

    def restore(self, step: int, state: TrainStep) -> None:
        tensors, description = load_tensors(self._file(step))
        state.objective.load_state_dict(_section(tensors, "objective."))
        for name, parameter in state.objective.named_parameters():
            # A fused optimiser needs its moments in their parameter's memory layout.
            state.optimizer.state[parameter] = {
                slot: value.to(state.device, copy=True) if slot == "step" else torch.empty_like(parameter).copy_(value)
                for slot, value in _section(tensors, f"optimizer.{name}/").items()
            }
        if description["scaler"]:
            state.scaler.load_state_dict(description["scaler"])

    def network_weights(self, step: int) -> dict[str, Tensor]:
        return _section(load_tensors(self._file(step))[0], "objective.network.")

    def _file(self, step: int) -> Path:
        return self.folder / f"step-{step:08}.safetensors"

    def _steps(self) -> list[int]:
        numbers = [file.stem.removeprefix("step-") for file in self.folder.glob("step-*.safetensors")]
        return sorted(int(number) for number in numbers if number.isdecimal())


def _section(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
