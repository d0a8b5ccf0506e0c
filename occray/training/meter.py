"""Losses and speed since the last record, over all workers."""

import time
from collections.abc import Iterator

import torch
from torch import Tensor, distributed

from occray.objectives.base import Batch, Losses

Record = dict[str, float | None]


class Meter:
    def __init__(self, batch_size: int) -> None:
        self._batch_size = batch_size
        self.restart()

    def restart(self) -> None:
        self._losses: list[Tensor] = []
        self._names: list[str] = []
        self._waited, self._began = 0.0, time.perf_counter()

    def wait_for(self, batches: Iterator[Batch]) -> Batch:
        began = time.perf_counter()
        batch = next(batches)
        self._waited += time.perf_counter() - began
        return batch

    def add(self, losses: Losses) -> None:
        self._names = list(losses)
        self._losses.append(torch.stack(list(losses.values())))

    def read(self, stop: bool) -> tuple[Record, bool]:
        """The only place where the host waits for the device. Every worker calls it, and learns if any would stop."""
        sums = torch.stack(self._losses).sum(dim=0)
        sums = torch.cat([sums, sums.new_tensor([self._waited, 1, stop])])
        if distributed.is_initialized():
            distributed.all_reduce(sums)
        *loss_sums, waited, workers, stops = sums.tolist()
        losses = dict(zip(self._names, loss_sums, strict=True))
        applied, steps, seconds = losses.pop("applied"), len(self._losses), time.perf_counter() - self._began
        return {name: total / applied if applied else None for name, total in losses.items()} | {
            "skipped_updates": steps - round(applied / workers),
            "faces_per_second": steps * self._batch_size / seconds,
            "data_wait": waited / workers / seconds,
        }, stops > 0
