"""Muon (Jordan et al., 2024): momentum that moves a kernel about equally far in all its directions."""

from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.9
ITERATIONS, COEFFICIENTS = 3, (3.4445, -4.775, 2.0315)
ADAM_RMS = 0.2  # of a usual Adam update; matching it lets both share one rate and decay


class Muon(torch.optim.Optimizer):
    """For convolutions' kernels; `others` updates the rest. PyTorch's takes no kernels, and cannot skip a step."""

    found_inf: Tensor  # as for a fused optimiser: 1 leaves everything as it is

    def __init__(self, kernels: list[nn.Parameter], weight_decay: float, others: torch.optim.Optimizer) -> None:
        super().__init__([*others.param_groups, {"params": kernels}], others.defaults | {"weight_decay": weight_decay})
        self._others, self.state = others, others.state
        self.state.update({kernel: {"momentum_buffer": torch.zeros_like(kernel)} for kernel in kernels})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        self._others.found_inf = self.found_inf  # type: ignore[attr-defined]
        self._others.step()
        group, skips = self.param_groups[-1], self.found_inf.bool()
        rate = group["lr"] * (1 - self.found_inf)
        for kernel in (each for each in group["params"] if each.grad is not None):
            momentum = self.state[kernel]["momentum_buffer"]
            gradient = torch.where(skips, momentum, kernel.grad)  # which leaves the momentum where it is
            nesterov = gradient.lerp_(momentum.lerp_(gradient, 1 - MOMENTUM), MOMENTUM).flatten(1)
            update = orthogonalised(nesterov).reshape(kernel.shape)
            kernel.mul_(1 - rate * group["weight_decay"])
            kernel.addcmul_(update, rate, value=-ADAM_RMS * max(nesterov.shape) ** 0.5)


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors with values nearer to 1, by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = COEFFICIENTS
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
