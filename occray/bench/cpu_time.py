"""The CPU time that running loaders cost, over all their processes."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice

import numpy as np
import psutil

from occray.cluster.session import environment, ray_session

TURNS = 5
WARM_UP_SECONDS = 4


@contextmanager
def counted_ray() -> Iterator[None]:
    """A private one, as no other's time can be counted. It has no spare workers: one that got its first read in
    mid-run would add two seconds of imports to a count of the steady state."""
    no_spares = {"RAY_enable_worker_prestart": "0", "RAY_num_workers_soft_limit": "0"}
    with environment(no_spares), ray_session(private=True):
        yield


class Contestant:
    """A running loader. It owns the processes that it forks, or with `not_its_own` all but those."""

    def __init__(self, loader: Iterable, not_its_own: list[psutil.Process] | None = None) -> None:
        before = set(psutil.Process().children())
        self._batches = iter(loader)
        self.processes = set(psutil.Process().children()) - before
        self._not_its_own = not_its_own
        for _ in islice(self._batches, 2):
            pass

    def take_turn(self, seconds: float) -> tuple[int, float, float]:
        """Batches, CPU seconds and seconds."""
        count, cpu_before, began = 0, self._cpu_seconds(), time.perf_counter()
        while (elapsed := time.perf_counter() - began) < seconds or not count:
            next(self._batches)
            count += 1
        time.sleep(min(0.4, seconds))  # it prefetches as much as it found ready, and that is part of its cost
        return count, self._cpu_seconds() - cpu_before, elapsed

    def _cpu_seconds(self) -> float:
        """User and system time, with that of ended children."""
        if self._not_its_own is not None:
            self.processes = set(psutil.Process().children(recursive=True)).difference(self._not_its_own)
        total = time.process_time()
        for process in self.processes:
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total


def costs(contestants: Mapping[str, Contestant], batch_size: int, seconds: float) -> dict[str, dict[str, float]]:
    """They take turns, so that a change in the machine's speed meets them all."""
    for contestant in contestants.values():
        contestant.take_turn(min(seconds, WARM_UP_SECONDS))
    turns = np.array([[each.take_turn(seconds / TURNS) for each in contestants.values()] for _ in range(TURNS)])
    return {
        name: {"cpu_us_per_face": 1e6 * cpu / count / batch_size, "faces_per_second": count * batch_size / wall}
        for name, (count, cpu, wall) in zip(contestants, turns.sum(axis=0).tolist(), strict=True)
    }
