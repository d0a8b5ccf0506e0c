"""OREO's similarity triplet loss (Eq. 5), mined over the global batch."""

from typing import Any

import torch
from torch import Tensor, distributed
from torch.nn import functional


def triplet_loss(clean: Tensor, occluded: Tensor, labels: Tensor, margin: float, global_pairs: int) -> Tensor:
    """The mean over this worker's anchors: its (pairs, embedding) clean faces, against every worker's occluded ones."""
    with torch.autocast(clean.device.type, enabled=False):
        anchors, others, their_labels = (
            functional.normalize(clean.float()),
            functional.normalize(occluded.float()),
            labels,
        )
        if distributed.is_initialized() and distributed.get_world_size() > 1:
            others, their_labels = _from_all_workers(others, labels, global_pairs)
        scores, same = anchors @ others.T, labels[:, None] == their_labels  # (pairs, global pairs)
        hardest_match = scores.masked_fill(~same, torch.inf).amin(dim=1)
        hardest_mismatch = scores.masked_fill(same, -torch.inf).amax(dim=1)  # with none, the hinge is at 0
        return (hardest_mismatch - hardest_match + margin).relu().mean()


@torch._disable_dynamo  # unlike torch.compiler.disable, it imports the compiler only when called
def _from_all_workers(embeddings: Tensor, labels: Tensor, global_pairs: int) -> tuple[Tensor, Tensor]:
    """Each worker fills its own rows, and a sum joins them, so shares may differ in size."""
    first = global_pairs * distributed.get_rank() // distributed.get_world_size()
    around = (first, global_pairs - first - len(labels))
    all_labels = functional.pad(labels, around)
    distributed.all_reduce(all_labels)
    return _SumOverWorkers.apply(functional.pad(embeddings, (0, 0, *around))), all_labels


class _SumOverWorkers(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tensor: Tensor) -> Tensor:
        total = tensor.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return _SumOverWorkers.forward(context, *gradients)  # every worker's loss pulls on every face
