"""Where Partial FC keeps all of a worker's classes. The head and the optimiser hold only a step's sample."""

import torch
from torch import Tensor

from occray.objectives.base import Classifying


class ClassTable:
    """A class that is not sampled stays as it is: no momentum moves it, and it does not decay."""

    def __init__(self, objective: Classifying, optimizer: torch.optim.Optimizer) -> None:
        assert objective.sample
        self.sample = objective.sample
        self._working: dict[str, Tensor] = {}  # views of the head's parameters, and of their optimiser state
        self.tensors: dict[str, Tensor] = {}  # the same, with a row for each owned class
        for name, parameter in objective.head.named_parameters():
            slots = {f"{name}/{slot}": value for slot, value in optimizer.state[parameter].items() if value.ndim}
            self._working |= {key: rows[:-1] for key, rows in ({name: parameter.detach()} | slots).items()}
            if not self.sample.is_whole:
                self.tensors[name] = self.sample.initial.pop(name).to(parameter.device)
                self.tensors |= {key: torch.zeros_like(self.tensors[name]) for key in slots}
        if self.sample.is_whole:
            self.tensors = self._working

    def check_out(self, labels: Tensor) -> None:
        if not self.sample.is_whole:
            self._rows = self.sample.draw(labels)
            for name, working in self._working.items():
                torch.index_select(self.tensors[name], 0, self._rows, out=working)

    def check_in(self) -> None:
        if not self.sample.is_whole:
            for name, working in self._working.items():
                self.tensors[name].index_copy_(0, self._rows, working)
