"""The CPU time that a face and its occluded copy cost, over all processes, beside two DataLoaders."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import psutil
import torch
from torch.utils.data import DataLoader

from occray.bench.baselines import TunedFaces, UsualFaces
from occray.cluster.session import ray_session
from occray.config import resolve_settings
from occray.data.store import Store
from occray.errors import OccrayError
from occray.loading.loader import plan_loader
from occray.occlusion.units import Units
from occray.settings import OcclusionSettings
from occray.share import Share

IMAGE_SIZE, BATCH_SIZE = 112, 128
TURNS = 5
WARM_UP_SECONDS = 4
MOST_FACES_IN_MEMORY = 100_000  # for the baselines
ENDLESS = 10**9  # steps


def bench_loader(data: str | Path, seconds: float = 20.0) -> dict[str, dict[str, float]]:
    """Give `cpu_us_per_face` and `faces_per_second` of "occray", "usual" and "tuned" for BFL at 112 px.

    Each has one decoding thread or process and runs for `seconds`. They take turns, so that a change in the
    machine's speed meets all three.
    """
    if not 0 < seconds <= 600:
        raise OccrayError(f"the time is {seconds} seconds; give more than 0 and at most 600.")
    store = Store(Path(data).resolve())
    batch_size = min(BATCH_SIZE, store.manifest.images)
    overrides = {"model.image_size": IMAGE_SIZE, "train.batch_size": batch_size, "validation.identities": 0}
    ours = plan_loader(resolve_settings("bfl", overrides=overrides), store)

    # These fork, so they start before Ray and DALI have threads.
    baselines = {name: _Contestant(loader) for name, loader in _baselines(store, batch_size).items()}
    others = [process for baseline in baselines.values() for process in baseline.processes]
    batches = ours.batches(Share(), range(ENDLESS), torch.device("cpu"), threads=1)
    with ray_session(private=True), closing(batches):  # a given cluster's processes could not be counted
        contestants = {"occray": _Contestant(batches, not_its_own=others), **baselines}
        for contestant in contestants.values():
            contestant.take_turn(min(seconds, WARM_UP_SECONDS))
        turns = np.array([[each.take_turn(seconds / TURNS) for each in contestants.values()] for _ in range(TURNS)])
    return {
        name: {
            "cpu_us_per_face": 1e6 * cpu / count / batch_size,
            "faces_per_second": count * batch_size / wall,
        }
        for name, (count, cpu, wall) in zip(contestants, turns.sum(axis=0).tolist(), strict=True)
    }


def _baselines(store: Store, batch_size: int) -> dict[str, DataLoader]:
    rng, occlusion = np.random.default_rng(0), OcclusionSettings()
    rows = rng.permutation(store.manifest.images)[:MOST_FACES_IN_MEMORY]
    faces = store.read(rows).to_pylist(), store.identity[rows], Units(occlusion, IMAGE_SIZE, seed=0)
    cv2.setNumThreads(0)

    def order() -> Iterator[list[int]]:
        return (rng.integers(len(rows), size=batch_size).tolist() for _ in range(ENDLESS))

    return {
        "usual": DataLoader(UsualFaces(*faces, occlusion.delta), batch_sampler=order(), num_workers=1),
        "tuned": DataLoader(TunedFaces(*faces), sampler=order(), batch_size=None, num_workers=1),
    }


class _Contestant:
    """A running loader. A baseline owns the process that it forked, and occray all the others."""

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
        time.sleep(0.4)  # it prefetches as much as it found ready, and that is part of its cost
        return count, self._cpu_seconds() - cpu_before, elapsed

    def _cpu_seconds(self) -> float:
        """User and system time, with that of ended children."""
        if self._not_its_own is not None:
            self.processes = set(psutil.Process().children(recursive=True)).difference(self._not_its_own)
        total = 0.0
        for process in [psutil.Process(), *self.processes]:
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total
