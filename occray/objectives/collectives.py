"""Exchanges between workers that gradients pass through."""

from typing import Any

import torch
from torch import Tensor, distributed
from torch.nn import functional

Shares = tuple[int, ...]  # each worker's faces in this pass


def own_rows(count: int, shares: Shares) -> tuple[int, int]:
    """Where this worker's `count` rows begin among all workers', and how many those are."""
    rank = distributed.get_rank() if len(shares) > 1 else 0
    return sum(shares[:rank]) * count // shares[rank], sum(shares) * count // shares[rank]


def gathered(rows: Tensor, shares: Shares) -> Tensor:
    """Every worker's rows, in order. Each fills its own and a sum joins them, so shares may differ in size."""
    if len(shares) == 1:
        return rows
    first, total = own_rows(len(rows), shares)
    return _summed(functional.pad(rows, (0, 0) * (rows.ndim - 1) + (first, total - first - len(rows))))


@torch._disable_dynamo  # unlike torch.compiler.disable, it imports the compiler only when called
def _summed(tensor: Tensor) -> Tensor:
    return _SumOverWorkers.apply(tensor)


class _SumOverWorkers(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tensor: Tensor) -> Tensor:
        total = tensor.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return _SumOverWorkers.forward(context, *gradients)  # every worker's loss pulls on every row
