"""Ray Data reads one worker's share of the plan, a window of steps ahead of training.

Each window is a dataset that runs to its end. One long dataset would spend the run held back by its
consumer, and Ray Data's scheduling thread then spins on a whole core.
"""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import ray
from ray.data import Datasource, ReadTask
from ray.data.block import BlockMetadata

from occray.data.store import Store
from occray.loading.plan import EpochPlan, Share

WINDOW_BYTES = 128 * 2**20  # large enough that the cost of starting a dataset vanishes

EncodedBatch = tuple[list[np.ndarray], np.ndarray]  # the faces' bytes, as views of Ray's memory, and their labels


@dataclass(eq=False)
class Window(Datasource):
    store: Store
    plan: EpochPlan
    share: Share
    steps: range

    def __post_init__(self) -> None:
        super().__init__()

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, parallelism: int, *_: Any, **__: Any) -> list[ReadTask]:
        return [ReadTask(lambda: [self._block()], BlockMetadata(num_rows=None, size_bytes=None, exec_stats=None))]

    def fetch(self, node: str) -> pa.RecordBatch:
        dataset = ray.data.read_datasource(
            self,
            override_num_blocks=1,
            num_cpus=0,  # training workers may hold every CPU, and a read that asked for one would wait for ever
            label_selector={"ray.io/node-id": node},
        )
        dataset.context.target_max_block_size = None
        dataset.context.enable_progress_bars = False
        (table,) = ray.get(dataset.to_arrow_refs())
        (block,) = table.to_batches()
        return block

    def _block(self) -> pa.Table:
        rows = self.plan.rows(self.steps, self.share).ravel()
        return pa.table({"image": self.store.read(rows), "label": self.plan.split.labels(self.store.identity[rows])})


def encoded_batches(store: Store, plan: EpochPlan, share: Share, steps: range) -> Generator[EncodedBatch, None, None]:
    faces_per_step = len(share.of(plan.batch_size))
    length = max(1, WINDOW_BYTES // (faces_per_step * store.bytes_per_face))
    windows = (Window(store, plan, share, steps[first : first + length]) for first in range(0, len(steps), length))
    node = ray.get_runtime_context().get_node_id()
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next(windows).fetch, node)
        for window in windows:
            block, coming = coming.result(), reader.submit(window.fetch, node)
            yield from _batches(block, faces_per_step)
        yield from _batches(coming.result(), faces_per_step)


def _batches(block: pa.RecordBatch, faces_per_step: int) -> Iterator[EncodedBatch]:
    _, offsets, content = block["image"].buffers()
    bounds, encoded = np.frombuffer(offsets, np.int64), np.frombuffer(content, np.uint8)
    labels = block["label"].to_numpy()
    for first in range(0, len(block), faces_per_step):
        last = first + faces_per_step
        yield [encoded[start:end] for start, end in pairwise(bounds[first : last + 1].tolist())], labels[first:last]
