"""The CPU time that a face and its occluded copy cost, beside two DataLoaders."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Any

import torch

from occray.bench.baselines import ENDLESS, tuned_loader, usual_loader
from occray.bench.cpu_time import Contestant, costs, counted_ray
from occray.bench.turns import check_seconds
from occray.config import resolve_settings
from occray.data.cache import open_store
from occray.data.store import Store
from occray.loading.loader import plan_loader
from occray.objectives.base import Batch
from occray.settings import Settings
from occray.share import ALONE
from occray.training.hardware import keep_freed_memory

IMAGE_SIZE, BATCH_SIZE = 112, 128


def bench_loader(data: str | Path, seconds: float = 20.0) -> dict[str, dict[str, float]]:
    """Give `cpu_us_per_face` and `faces_per_second` of "occray", "usual" and "tuned" for BFL at 112 px.

    Each has one decoding thread or process, and runs for `seconds`. All processes count, Ray's too.
    """
    check_seconds(seconds)
    store = open_store(data)
    settings = loader_settings(store)
    keep_freed_memory()  # as a worker does; the baselines inherit it
    # These fork, so they start before Ray and DALI have threads.
    baselines = {"usual": Contestant(usual_loader(store, settings)), "tuned": Contestant(tuned_loader(store, settings))}
    others = [process for baseline in baselines.values() for process in baseline.processes]
    with counted_ray(), closing(our_batches(store, settings)) as ours:
        return costs({"occray": Contestant(ours, not_its_own=others), **baselines}, settings.train.batch_size, seconds)


def loader_settings(store: Store, recipe: str = "bfl", **changes: Any) -> Settings:
    batch_size = min(BATCH_SIZE, store.manifest.images // 2 * 2)
    overrides = {"model.image_size": IMAGE_SIZE, "train.batch_size": batch_size, "validation.identities": 0}
    return resolve_settings(recipe, overrides=overrides | changes)


def our_batches(store: Store, settings: Settings, steps: int = ENDLESS) -> Generator[Batch, None, None]:
    return plan_loader(settings, store).batches(ALONE, range(steps), torch.device("cpu"), threads=1)
