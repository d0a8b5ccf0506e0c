"""Ray Data reads one worker's share of the plan, ahead of training and in the plan's order."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import ray
from ray.data import DataContext, Datasource, ExecutionResources, ReadTask
from ray.data.block import BlockMetadata

from occray.data.store import Store
from occray.loading.plan import EpochPlan, Share

BLOCK_BYTES = 32 * 2**20  # large enough that Ray's cost for each block vanishes
BLOCKS_AHEAD = 3
MAX_READ_TASKS = 1000


class PlanDatasource(Datasource):
    def __init__(self, store: Store, plan: EpochPlan, share: Share, steps: range) -> None:
        super().__init__()
        self._read = partial(_read_blocks, store, plan, share)
        self._steps = steps
        self._faces_per_step = len(share.of(plan.batch_size))
        self._steps_per_block = max(1, BLOCK_BYTES // (self._faces_per_step * store.bytes_per_face))

    def estimate_inmemory_data_size(self) -> None:
        return None  # given a size, Ray would cut the blocks anew

    def get_read_tasks(self, parallelism: int, *_: Any, **__: Any) -> list[ReadTask]:
        blocks = -(-len(self._steps) // self._steps_per_block)
        steps_per_task = self._steps_per_block * -(-blocks // MAX_READ_TASKS)
        return [
            ReadTask(
                partial(self._read, steps, self._steps_per_block),
                BlockMetadata(num_rows=len(steps) * self._faces_per_step, size_bytes=None, exec_stats=None),
            )
            for steps in _chunks(self._steps, steps_per_task)
        ]


def encoded_batches(
    store: Store, plan: EpochPlan, share: Share, steps: range
) -> Iterator[tuple[list[np.ndarray], np.ndarray]]:
    """For each step, the encoded faces as views of Ray's memory, and their labels."""
    dataset = ray.data.read_datasource(
        PlanDatasource(store, plan, share, steps),
        override_num_blocks=1,
        num_cpus=0,  # training workers may hold every CPU, and a read that asked for one would wait for ever
        compute=ray.data.TaskPoolStrategy(size=1),
        label_selector={"ray.io/node-id": ray.get_runtime_context().get_node_id()},
    )
    _stream_in_order(dataset.context)
    faces_per_step = len(share.of(plan.batch_size))
    for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=1):
        for block in batch.to_batches():
            _, offsets, content = block["image"].buffers()
            bounds = np.frombuffer(offsets, np.int64)[block["image"].offset :][: len(block) + 1].tolist()
            encoded, labels = np.frombuffer(content, np.uint8), block["label"].to_numpy()
            for first in range(0, len(block), faces_per_step):
                last = first + faces_per_step
                yield [encoded[start:end] for start, end in pairwise(bounds[first : last + 1])], labels[first:last]


def _stream_in_order(context: DataContext) -> None:
    context.execution_options.preserve_order = True
    context.execution_options.resource_limits = ExecutionResources.for_limits(
        object_store_memory=BLOCKS_AHEAD * BLOCK_BYTES
    )
    context.target_max_block_size = None  # a block stays a whole number of steps
    context.execution_no_progress_timeout_s = -1  # a slow model may take hours over one block
    context.enable_progress_bars = False


def _read_blocks(store: Store, plan: EpochPlan, share: Share, steps: range, steps_per_block: int) -> Iterator[pa.Table]:
    for block in _chunks(steps, steps_per_block):
        rows = plan.rows(block, share).ravel()
        images = pa.array(store.read(rows), pa.large_binary())
        yield pa.table({"image": images, "label": plan.split.labels(store.identity[rows])})


def _chunks(steps: range, size: int) -> list[range]:
    return [steps[first : first + size] for first in range(0, len(steps), size)]
