"""An objective takes a batch and gives a loss with its named parts."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from occray.models.backbones import normalise
from occray.objectives.collectives import Shares
from occray.objectives.partial_fc import ClassSample

Losses = dict[str, Tensor]  # scalars: "loss" is minimised, and the others are only logged


class Batch(NamedTuple):
    labels: Tensor  # (n,) int64
    faces: Tensor  # (n, size, size, 3) uint8 RGB
    occluded: Tensor | None = None  # their occluded copies; without these, some faces may be occluded in place
    attributes: Tensor | None = None  # (n, 5) int8: 1, 0, or -1 for unknown
    with_units: Tensor | None = None  # (n,) uint8: 1 where oreo-bfl's face is occluded in place

    def to(self, device: torch.device) -> "Batch":
        return Batch._make(part if part is None else part.to(device, non_blocking=True) for part in self)

    def part(self, places: range) -> "Batch":
        return Batch._make(each if each is None else each[places.start : places.stop] for each in self)


class Objective(nn.Module):
    """Owns all that is trained, so that DDP, the compiler and a checkpoint each see one module."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network  # the part that is saved as the model
        self.shares: Shares = (1,)  # the step sets it before each pass


class Classifying(Objective):
    def __init__(self, network: nn.Module, head: nn.Module) -> None:
        super().__init__(network)
        self.head = head
        self.sample: ClassSample | None = None  # under Partial FC

    def embed(self, batch: Batch) -> Tensor:
        """Embeddings of the faces and then of any copies, from one pass."""
        faces = batch.faces if batch.occluded is None else torch.cat([batch.faces, batch.occluded])
        return self.network(normalise(faces))

    def classify(self, embeddings: Tensor, labels: Tensor, trains_head: bool = True) -> Tensor:
        """(n,) cross-entropies, each the mean over its embedding's parts."""
        frozen = {} if trains_head else {name: weight.detach() for name, weight in self.head.named_parameters()}

        def head(*inputs: Tensor) -> Tensor:
            logits = torch.func.functional_call(self.head, frozen, inputs)
            return logits.reshape(-1, *logits.shape[-2:])

        with torch.autocast(embeddings.device.type, enabled=False):  # bf16 is too coarse for scaled cosines
            if self.sample is not None:
                return self.sample.cross_entropy(head, embeddings.float(), labels, self.shares)
            logits = head(embeddings.float(), labels)  # (parts, n, classes)
            losses = functional.cross_entropy(logits.flatten(0, 1), labels.repeat(len(logits)), reduction="none")
            return losses.view(len(logits), -1).mean(dim=0)


def constant(value: float) -> Tensor:
    """A tensor and not a number, so that the trials of a sweep share their compiled code."""
    return nn.Buffer(torch.tensor(float(value)), persistent=False)
