"""Plan, feed and graph joined: one worker's batches for a range of steps."""

from collections.abc import Generator
from contextlib import closing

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
    graph_device = torch.device("cpu") if settings.loader.on_cpu else device
    if device.type == "cpu":
        threads = 1  # outruns any model on a CPU, and more would cost a sixth more CPU time
    # Ray Data's thread must end with this generator.
    with closing(encoded_batches(store, plan, share, steps)) as encoded:
        feed = (
            graph.inputs(faces, labels, plan.uniform(step, share, graph.draws_per_face))
            for step, (faces, labels) in zip(steps, encoded, strict=True)
        )
        for batch in graph.batches(feed, graph_device, threads):
            yield batch.to(device)
