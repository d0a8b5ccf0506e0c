"""One function over many chunks of work, on Ray Data."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, cast

import ray
from ray import cloudpickle

from occray.cluster.nodes import nodes_that_see
from occray.cluster.resources import Allocation, require
from occray.errors import OccrayError
from occray.progress import counted


def map_chunks[Chunk, Result](
    function: Callable[[Chunk], Result],
    chunks: Sequence[Chunk],
    description: str,
    gpu: bool = False,
    paths: Sequence[Path] = (),
) -> list[Result]:
    """The results, in the order of `chunks`. Only nodes that see the same `paths` as this one take part."""
    require(Allocation(workers=1, cpus=1, gpu=gpu), "free some, or unset RAY_ADDRESS to run on this machine")
    stored_function, stored_chunks = ray.put(function), [ray.put(chunk) for chunk in chunks]

    def run(row: dict[str, Any]) -> dict[str, Any]:
        try:
            result = ray.get(stored_function)(ray.get(stored_chunks[row["id"]]))
        except (OccrayError, OSError) as error:  # returned, so that it reaches the user without Ray's traceback
            return {"id": row["id"], "result": cloudpickle.dumps(error)}
        return {"id": row["id"], "result": cloudpickle.dumps(result)}

    dataset = ray.data.range(len(chunks), override_num_blocks=len(chunks))
    dataset = dataset.map(run, num_gpus=int(gpu), label_selector=nodes_that_see(paths, gpu))
    dataset.context.enable_progress_bars = False
    results = {}
    rows = cast(Generator, iter(dataset.iter_batches(batch_size=1, prefetch_batches=0)))
    with closing(rows):  # Ray Data's thread must end before Ray does
        for row in counted(rows, len(chunks), description):
            results[row["id"][0]] = result = cloudpickle.loads(row["result"][0])
            if isinstance(result, Exception):
                raise result
    return [results[number] for number in range(len(chunks))]
