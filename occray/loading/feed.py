"""Ray Data reads one worker's share of the plan, a window of steps ahead of training.

Each window is a dataset that runs to its end. One long dataset would spend the run held back by its
consumer, and Ray Data's scheduling thread then spins on a whole core.
"""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import ray
from ray.data import Datasource, ReadTask
from ray.data._internal.cluster_autoscaler.default_autoscaling_coordinator import get_or_create_autoscaling_coordinator
from ray.data._internal.stats import get_or_create_stats_actor
from ray.data.block import BlockMetadata

from occray.data.store import Store
from occray.loading.encoded import Encoded, exact, overlong
from occray.loading.plan import Choice, EpochPlan
from occray.share import Share

NODE_ID = "ray.io/node-id"
WINDOW_BYTES = 128 * 2**20  # large enough that the cost of starting a dataset vanishes

EncodedBatch = tuple[Encoded, Choice]  # the faces' bytes, and which they are


class StoreRows(Datasource):
    def __init__(self, store: Store, rows: np.ndarray) -> None:
        super().__init__()
        self._read = lambda: [pa.table({"image": store.read(rows)})]

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, parallelism: int, *_: Any, **__: Any) -> list[ReadTask]:
        return [ReadTask(self._read, BlockMetadata(num_rows=None, size_bytes=None, exec_stats=None))]


def start_helpers() -> None:
    """Ray Data's actors stay on the node that first asks for them. That should be the driver's, and early."""
    get_or_create_stats_actor()
    get_or_create_autoscaling_coordinator()


def start_reader() -> None:
    """Have a process on this node ready for the first window."""
    here = {NODE_ID: ray.get_runtime_context().get_node_id()}
    ray.remote(lambda: StoreRows.__name__).options(num_cpus=0, label_selector=here).remote()


def encoded_batches(
    store: Store, plan: EpochPlan, share: Share, steps: range, for_cpu: bool
) -> Generator[EncodedBatch]:
    length = max(1, WINDOW_BYTES // (len(plan.places(share)) * store.bytes_per_face))
    windows = (steps[first : first + length] for first in range(0, len(steps), length))
    node = ray.get_runtime_context().get_node_id()

    def fetch(window: range) -> Iterator[EncodedBatch]:
        choice = plan.choose(window, share)
        rows, places = np.unique(choice.rows, return_inverse=True)  # each face once, in the order of the disk
        return _batches(_read_on(node, store, rows), places, choice, for_cpu)

    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(fetch, next(windows))
        for window in windows:
            batches, coming = coming.result(), reader.submit(fetch, window)
            yield from batches
        yield from coming.result()


def _read_on(node: str, store: Store, rows: np.ndarray) -> pa.LargeBinaryArray:
    dataset = ray.data.read_datasource(
        StoreRows(store, rows),
        override_num_blocks=1,
        num_cpus=0,  # training workers may hold every CPU, and a read that asked for one would wait for ever
        label_selector={NODE_ID: node},
    )
    dataset.context.target_max_block_size = None
    dataset.context.enable_progress_bars = False
    (table,) = ray.get(dataset.to_arrow_refs())
    (images,) = table["image"].chunks
    return images


def _batches(images: pa.LargeBinaryArray, places: np.ndarray, choice: Choice, for_cpu: bool) -> Iterator[EncodedBatch]:
    """`places` is (steps, faces), like the choice's rows: where each is in `images`."""
    _, offsets, content = images.buffers()
    bounds, encoded = np.frombuffer(offsets, np.int64), np.frombuffer(content, np.uint8)
    gather = overlong if for_cpu else exact
    for starts, ends, *its_choice in zip(bounds[places], bounds[places + 1], *choice, strict=True):
        yield gather(encoded, starts, ends), Choice(*its_choice)
