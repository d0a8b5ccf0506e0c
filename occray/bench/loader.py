"""The CPU time that a face and its occluded copy cost, over all processes, beside two DataLoaders."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import numpy as np
import psutil
import torch
from torch.utils.data import DataLoader

from occray.bench.baselines import TunedFaces, UsualFaces
from occray.cluster.session import ray_session
from occray.config import resolve_settings
from occray.data.split import hold_out
from occray.data.store import Store
from occray.errors import OccrayError
from occray.loading.loader import load_batches
from occray.loading.plan import EpochPlan, Share
from occray.occlusion.units import Units
from occray.settings import OcclusionSettings

IMAGE_SIZE, BATCH_SIZE = 112, 128
ROUNDS = 5
MOST_FACES_IN_MEMORY = 100_000  # for the baselines
ENDLESS = 200_000  # steps: more than any round can use, so that every loader is still reading ahead when it ends


def bench_loader(data: str | Path, seconds: float = 10.0) -> dict[str, dict[str, float]]:
    """Run BFL's loading at 112 px through "occray", "usual" and "tuned", each for `seconds` after a warm-up.

    Each gets the medians over five rounds of `cpu_us_per_face` and `faces_per_second`.
    """
    if not 0 < seconds <= 600:
        raise OccrayError(f"the time is {seconds} seconds; give more than 0 and at most 600.")
    store = Store(Path(data).resolve())
    settings = resolve_settings("bfl", overrides={"model.image_size": IMAGE_SIZE})
    plan = EpochPlan(hold_out(store.identity, 0), min(BATCH_SIZE, store.manifest.images), settings.seed)
    cores = len(os.sched_getaffinity(0))

    with ray_session(private=True):  # a given cluster's processes could not be counted
        ours = load_batches(settings, store, plan, Share(), range(ENDLESS), torch.device("cpu"), cores)
        results = {"occray": _measure(ours, plan.batch_size, seconds)}
        ours.close()

    rng, occlusion = np.random.default_rng(0), OcclusionSettings()
    rows = rng.permutation(store.manifest.images)[:MOST_FACES_IN_MEMORY]
    faces = store.read(rows), store.identity[rows], Units(occlusion, IMAGE_SIZE, settings.seed)
    cv2.setNumThreads(0)

    def order() -> Any:
        return (rng.integers(len(rows), size=plan.batch_size).tolist() for _ in range(ENDLESS))

    usual = DataLoader(UsualFaces(*faces, occlusion.delta), batch_sampler=order(), num_workers=cores)
    tuned = DataLoader(TunedFaces(*faces), sampler=order(), batch_size=None, num_workers=cores)
    return results | {
        "usual": _measure(usual, plan.batch_size, seconds),
        "tuned": _measure(tuned, plan.batch_size, seconds),
    }


def _measure(loader: Iterable, batch_size: int, seconds: float) -> dict[str, float]:
    batches = iter(loader)
    for _ in islice(batches, 10):
        pass
    rounds = []
    for _ in range(1 + ROUNDS):  # the first is the warm-up
        faces, cpu_before, began = 0, _cpu_seconds(), time.perf_counter()
        while (elapsed := time.perf_counter() - began) < seconds / ROUNDS or not faces:
            next(batches)
            faces += batch_size
        rounds.append((1e6 * (_cpu_seconds() - cpu_before) / faces, faces / elapsed))
    costs, rates = zip(*rounds[1:], strict=True)
    return {"cpu_us_per_face": median(costs), "faces_per_second": median(rates)}


def _cpu_seconds() -> float:
    """User and system time of this process and all its descendants, living or ended."""
    total = 0.0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total
