"""One update. Nothing here reads a value back from the device."""

from contextlib import nullcontext

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from occray.objectives.base import Batch, Classifying, Losses, Objective
from occray.objectives.collectives import gathered
from occray.settings import Settings
from occray.share import ALONE, Share
from occray.training.class_table import ClassTable
from occray.training.optimizer import build_optimizer


class TrainStep:
    def __init__(
        self,
        objective: Objective,
        settings: Settings,
        device: torch.device,
        dtype: torch.dtype = torch.float32,
        compiled: bool = False,
    ) -> None:
        self.objective = objective.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimizer = build_optimizer(objective, settings.optimizer)
        self.scaler = torch.amp.GradScaler(device.type, init_scale=2.0**10, enabled=dtype == torch.float16)
        self.skipped_in_a_row = torch.zeros((), device=device)
        self.device, self.dtype, self._settings = device, dtype, settings
        is_shared = distributed.is_initialized()
        self.share = Share(distributed.get_rank(), distributed.get_world_size()) if is_shared else ALONE
        self._passes = _plan_passes(settings, self.share.workers)
        self._shares = tuple(sum(map(len, worker)) for worker in zip(*self._passes, strict=True))
        self._statistics = [buffer.view(-1) for buffer in _statistics(objective) if buffer.is_contiguous()]

        self.table, self._owned, self._shared_statistics = None, list[nn.Parameter](), list[Tensor]()
        if isinstance(objective, Classifying) and objective.sample:
            self.table, self._owned = ClassTable(objective, self.optimizer), list(objective.head.parameters())
        elif isinstance(objective, Classifying) and self.share.workers > 1:
            self._shared_statistics = _statistics(objective.head)

        self._network = list(objective.network.parameters())
        self._others = [each for name, each in objective.named_parameters() if not name.startswith("network.")]

        self._has_cuda_graphs = compiled and device.type == "cuda"
        if self._has_cuda_graphs:  # a replay overwrites the graph's outputs, so gradients need memory of their own
            for parameter in objective.parameters():
                parameter.grad = torch.zeros_like(parameter)
        self._forward = self._wrapped(compiled)

    def __call__(self, batch: Batch, lr: float) -> Losses:
        """Return losses whose mean over workers is the global batch's, and "applied": 1, or 0 with zero losses."""
        statistics_before = torch.cat(self._statistics) if self._statistics else None
        if self.table:
            self.table.check_out(gathered(batch.labels, self._shares))
        losses = self._accumulate(batch)
        self.scaler.unscale_(self.optimizer)

        finite = self._finish_gradients()
        self.optimizer.found_inf = (~finite).float()  # type: ignore[attr-defined]  # a fused step then does nothing
        for group in self.optimizer.param_groups:
            group["lr"] = lr
        self.optimizer.step()
        self.optimizer.zero_grad(set_to_none=not self._has_cuda_graphs)
        self.scaler.update()

        if self.table:
            self.table.check_in()
        for buffer in self._shared_statistics:  # a head's statistics shape the loss, so all workers need the same
            distributed.all_reduce(buffer.div_(self.share.workers))
        if statistics_before is not None:
            self._keep_statistics(finite, statistics_before)
        self.skipped_in_a_row = (self.skipped_in_a_row + 1) * ~finite
        return {name: torch.where(finite, loss, 0) for name, loss in losses.items()} | {"applied": finite.float()}

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)

    def _wrapped(self, compiled: bool) -> nn.Module:
        module: nn.Module = self.objective
        if compiled:  # on a CPU, the compiler's own random numbers make dropout cost a tenth of the step
            options = {"triton.cudagraphs": True} if self._has_cuda_graphs else {"fallback_random": True}
            module.compile(dynamic=False, options=options)
        if self.share.workers == 1:
            return module
        owned = [name for name, _ in module.named_parameters() if self.table and name.startswith("head.")]
        DistributedDataParallel._set_params_and_buffers_to_ignore_for_model(module, owned)
        # Unless it looks for unused parameters, DDP regroups its buckets after the first step. That changes
        # the order of its sums, and a resumed run's first step would round differently.
        return DistributedDataParallel(
            module, broadcast_buffers=False, gradient_as_bucket_view=True, find_unused_parameters=True
        )

    def _accumulate(self, batch: Batch) -> Losses:
        totals: Losses = {}
        for parts in self._passes:
            own, self.objective.shares = parts[self.share.rank], tuple(map(len, parts))
            weight = len(own) * self.share.workers / self._settings.train.batch_size  # shares may differ by a face
            keeps_gradients = isinstance(self._forward, DistributedDataParallel) and parts is not self._passes[-1]
            if self._has_cuda_graphs:
                torch.compiler.cudagraph_mark_step_begin()
            with self._forward.no_sync() if keeps_gradients else nullcontext():  # type: ignore[operator]
                with self.autocast():
                    losses = self._forward(batch.part(own))
                self.scaler.scale(weight * losses["loss"]).backward()
            totals = {name: totals.get(name, 0) + weight * loss.detach() for name, loss in losses.items()}
        return totals

    def _finish_gradients(self) -> Tensor:
        """Clip the network's, and return whether all are finite. Every worker gets the same answer."""
        norm, others_norm = (_gradient_norm(each).to(self.device) for each in (self._network, self._others))
        if self._owned and self.share.workers > 1:
            for parameter in self._owned:
                assert parameter.grad is not None
                parameter.grad /= self.share.workers  # as DDP has averaged the rest
            distributed.all_reduce(others_norm)
        if clip := self._settings.optimizer.clip:
            nn.utils.clip_grads_with_norm_(self._network, clip, norm, foreach=True)
        return (norm + others_norm).isfinite()

    def _keep_statistics(self, finite: Tensor, before: Tensor) -> None:
        """Batch normalisation has updated itself in the forward pass; undo that if the step was skipped."""
        kept = torch.where(finite, torch.cat(self._statistics), before)
        torch._foreach_copy_(self._statistics, kept.split([len(buffer) for buffer in self._statistics]))


def _plan_passes(settings: Settings, workers: int) -> list[list[range]]:
    """For each forward and backward pass and each worker, the places within that worker's faces."""
    group_size = settings.group_size
    faces = [len(Share(rank, workers).of(settings.train.batch_size, group_size)) for rank in range(workers)]
    passes = -(-max(faces) // (settings.train.faces_per_pass or max(faces)))
    return [[Share(number, passes).of(count, group_size) for count in faces] for number in range(passes)]


def _statistics(module: nn.Module) -> list[Tensor]:
    saved = module.state_dict().keys()
    return [buffer for name, buffer in module.named_buffers() if name in saved and buffer.is_floating_point()]


def _gradient_norm(parameters: list[nn.Parameter]) -> Tensor:
    return nn.utils.get_total_norm([each.grad for each in parameters if each.grad is not None], foreach=True)
