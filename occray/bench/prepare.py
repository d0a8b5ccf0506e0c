"""The rate at which aligned faces become a store, beside that of only decoding them on the same cores."""

import io
import os
import shutil
import tempfile
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import partial
from itertools import cycle, repeat
from pathlib import Path

import numpy as np

from occray.bench.isolated import isolated
from occray.bench.made_sources import FACES_PER_IDENTITY, KINDS, make_source
from occray.bench.turns import fresh_processes
from occray.data.cache import open_store
from occray.errors import OccrayError, unknown_name
from occray.storage import Place
from occray.storage.paths import output_path
from occray.workflows.prepare import prepare

DISTINCT_FACES = 4096
DECODING_SECONDS = 2.0
_SECONDS_TO_WARM_A_WORKER = 1.0


def bench_prepare(
    data: Place, faces: Sequence[int] = (200_000,), kind: str = "zip", keep: str | Path | None = None
) -> list[dict[str, float]]:
    """Time `prepare` on a made source of each size in `faces`, which repeats faces of the store `data`.

    Gives `seconds` from listing to publishing, Ray's `start_up_seconds`, `faces_per_second`, the `decoded_per_second`
    of OpenCV alone on all cores, and the largest `private_gb` of any process. The folder `keep` keeps the sources.
    """
    if kind not in KINDS:
        raise unknown_name("kind of source", kind, KINDS)
    if min(faces) < 2 * FACES_PER_IDENTITY:
        raise OccrayError(f"{min(faces)} faces are too few to time; give at least {2 * FACES_PER_IDENTITY}.")
    store = open_store(data)
    rows = np.random.default_rng(0).permutation(store.manifest.images)[:DISTINCT_FACES]
    images, results = store.read(rows).to_pylist(), []
    if keep:
        output_path(keep).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="occray-bench-", dir=output_path(keep) if keep else None) as scratch:
        for count in faces:
            source = output_path(keep or scratch) / f"{kind}-{count}-{store.manifest.fingerprint[:8]}"
            needed = (1 + (not source.exists())) * count * store.bytes_per_face
            if needed > shutil.disk_usage(scratch).free:
                raise OccrayError(f"{count:,} faces need {needed / 1e9:,.0f} GB; give --keep a folder that has room.")
            if not source.exists():
                make_source(source, kind, images, count)
            decoding_before = _decoding_rate(images)
            (start_up, seconds), memory = isolated(partial(_timed, source, Path(scratch, "store"), count))
            shutil.rmtree(Path(scratch, "store"))
            results.append(
                {
                    "faces": count,
                    "start_up_seconds": start_up,
                    "seconds": seconds,
                    "faces_per_second": count / seconds,
                    "decoded_per_second": (decoding_before + _decoding_rate(images)) / 2,
                    "private_gb": memory,
                }
            )
    return results


def _timed(source: Path, store: Path, count: int) -> tuple[float, float]:
    began = time.perf_counter()
    from occray.cluster.parallel import map_chunks
    from occray.cluster.session import ray_session

    with ray_session(private=True), redirect_stdout(io.StringIO()):
        map_chunks(_warm_up, range(_cores()), "Starting Ray's workers")
        started = time.perf_counter()
        manifest = prepare(source, store, align=False)
        seconds = time.perf_counter() - started
    if manifest.images != count:
        raise OccrayError(f"only {manifest.images:,} of {count:,} made faces were stored; give another store.")
    return started - began, seconds


def _warm_up(_: int) -> None:
    """A worker imports this module to call it. The wait leaves the other calls to other workers."""
    time.sleep(_SECONDS_TO_WARM_A_WORKER)


def _decoding_rate(images: list[bytes]) -> float:
    with fresh_processes(_cores()) as pool:
        return sum(pool.map(_decoding_rate_of_one_core, repeat(images, _cores())))


def _decoding_rate_of_one_core(images: list[bytes]) -> float:
    import cv2

    encoded, count, began = cycle([np.frombuffer(image, np.uint8) for image in images]), 0, time.perf_counter()
    while (elapsed := time.perf_counter() - began) < DECODING_SECONDS:
        cv2.imdecode(next(encoded), cv2.IMREAD_COLOR)
        count += 1
    return count / elapsed


def _cores() -> int:
    return len(os.sched_getaffinity(0))
