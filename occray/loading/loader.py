"""Plan, feed and graph joined: one worker's batches for a range of steps."""

from collections.abc import Generator

import torch

from occray.data.store import Store
from occray.loading.feed import encoded_batches
from occray.loading.graph import FaceGraph
from occray.loading.plan import EpochPlan, Share
from occray.objectives.base import Batch
from occray.settings import Settings


def load_batches(
    settings: Settings, store: Store, plan: EpochPlan, share: Share, steps: range, device: torch.device, threads: int
) -> Generator[Batch, None, None]:
    graph = FaceGraph(settings, store.manifest.image_size)
    feed = (
        graph.inputs(encoded, labels, plan.uniform(step, share, graph.draws_per_face))
        for step, (encoded, labels) in zip(steps, encoded_batches(store, plan, share, steps), strict=True)
    )
    graph_device = torch.device("cpu") if settings.loader.on_cpu else device
    for batch in graph.batches(feed, graph_device, threads):
        yield batch.to(device)
