"""One update. Nothing here reads a value back from the device."""

from collections.abc import Callable

import torch
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from occray.objectives.base import Batch, Classifying, Losses, Objective
from occray.settings import OptimizerSettings
from occray.training.optimizer import build_optimizer


class TrainStep:
    def __init__(
        self,
        objective: Objective,
        optimizer: OptimizerSettings,
        global_batch_size: int,
        device: torch.device,
        dtype: torch.dtype = torch.float32,
        compiled: bool = False,
    ) -> None:
        self.objective = objective.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimizer = build_optimizer(objective, optimizer)
        self.scaler = torch.amp.GradScaler(device.type, init_scale=2.0**10, enabled=dtype == torch.float16)
        self.skipped_in_a_row = torch.zeros((), device=device)
        self.device, self.dtype = device, dtype
        self._global_batch_size = global_batch_size
        self._workers = distributed.get_world_size() if distributed.is_initialized() else 1
        self._statistics = [b.view(-1) for b in objective.buffers() if b.is_floating_point() and b.is_contiguous()]

        head_buffers = objective.head.buffers() if isinstance(objective, Classifying) and self._workers > 1 else []
        self._shared_statistics = [buffer for buffer in head_buffers if buffer.is_floating_point()]

        self._forward: Callable[[Batch], Losses] = objective
        if compiled:  # on a CPU, the compiler's own random numbers make dropout cost a tenth of the step
            self._forward = torch.compile(objective, dynamic=False, options={"fallback_random": device.type == "cpu"})
        if self._workers > 1:
            # Unless it looks for unused parameters, DDP regroups its buckets after the first step. That changes
            # the order of its sums, and a resumed run's first step would round differently.
            self._forward = DistributedDataParallel(
                self._forward, broadcast_buffers=False, gradient_as_bucket_view=True, find_unused_parameters=True
            )

    def __call__(self, batch: Batch, lr: float) -> Losses:
        """Return losses whose mean over workers is the global batch's, and "applied": 1, or 0 with zero losses."""
        statistics_before = torch.cat(self._statistics) if self._statistics else None
        with self.autocast():
            losses = self._forward(batch)
        weight = len(batch.labels) * self._workers / self._global_batch_size  # shares may differ by a face
        self.scaler.scale(weight * losses["loss"]).backward()
        self.scaler.unscale_(self.optimizer)

        # Gradients are already averaged, so all workers decide alike.
        gradients = [parameter.grad for parameter in self.objective.parameters() if parameter.grad is not None]
        finite = torch.nn.utils.get_total_norm(gradients, foreach=True).isfinite()
        self.optimizer.found_inf = (~finite).float()  # type: ignore[attr-defined]  # a fused step then does nothing
        for group in self.optimizer.param_groups:
            group["lr"] = lr
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.scaler.update()

        for buffer in self._shared_statistics:  # a head's statistics shape the loss, so all workers need the same
            distributed.all_reduce(buffer.div_(self._workers))
        if statistics_before is not None:
            self._keep_statistics(finite, statistics_before)
        self.skipped_in_a_row = (self.skipped_in_a_row + 1) * ~finite
        counted = {name: torch.where(finite, weight * loss.detach(), 0) for name, loss in losses.items()}
        return counted | {"applied": finite.float()}

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)

    def _keep_statistics(self, finite: Tensor, before: Tensor) -> None:
        """Batch normalisation has updated itself in the forward pass; undo that if the step was skipped."""
        kept = torch.where(finite, torch.cat(self._statistics), before)
        torch._foreach_copy_(self._statistics, kept.split([len(buffer) for buffer in self._statistics]))
