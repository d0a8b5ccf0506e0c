"""The loader against what no loader can beat: OpenCV's decoding alone, and a store that is already in memory."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import pyarrow as pa

from occray.bench.baselines import faces_in_memory, padded
from occray.bench.cpu_time import Contestant, costs, counted_ray
from occray.bench.loader import IMAGE_SIZE, loader_settings, our_batches
from occray.bench.turns import check_seconds
from occray.data.cache import open_store
from occray.data.store import INDEX, Manifest, Store, shard_name, write_manifest, write_table
from occray.settings import Settings
from occray.training.hardware import keep_freed_memory

LARGE_SIZE, LARGE_FACES = 250, 4096
MOST_COLD_FACES = 100_000


def bench_floor(data: str | Path, seconds: float = 10.0) -> dict[str, dict[str, dict[str, float]]]:
    """For random crops, 250 px JPEGs, OREO's pairs and robust's shapes: the costs of "occray", which also occludes,
    and of "opencv", which only decodes and resizes."""
    check_seconds(seconds)
    cv2.setNumThreads(0)
    keep_freed_memory()  # as a worker does
    store, results = open_store(data), {}
    with tempfile.TemporaryDirectory(prefix="occray-bench-") as folder, counted_ray():
        large = _enlarged(store, Path(folder))
        cases = {
            "random crops": (store, loader_settings(store, augment={"crop": [0.6, 1]})),
            f"{LARGE_SIZE} px JPEGs": (large, loader_settings(large)),
            "OREO's pairs": (store, loader_settings(store, "oreo-bfl")),
            "robust's shapes": (store, loader_settings(store, "robust")),
        }
        for name, (faces, settings) in cases.items():
            with closing(our_batches(faces, settings)) as ours:
                both = {"occray": Contestant(ours, not_its_own=[]), "opencv": Contestant(_decoded(faces, settings))}
                results[name] = costs(both, settings.train.batch_size, seconds)
    return results


def bench_cold(data: str | Path) -> dict[str, dict[str, float]]:
    """Give the `faces_per_second` of an epoch's first 100,000 faces, "cold" from the disk and then "warm"."""
    store, results = open_store(data), {}
    store.check_whole()
    settings = loader_settings(store)
    steps = min(store.manifest.images, MOST_COLD_FACES) // settings.train.batch_size
    with tempfile.TemporaryDirectory(prefix="occray-bench-") as folder, counted_ray():
        other = _enlarged(store, Path(folder))
        list(our_batches(other, loader_settings(other), 1))  # starts Ray Data, which has then not mapped the store
        store = Store(store.path)  # the kernel keeps pages that are mapped, so the first one goes
        for shard in range(len(store.manifest.shard_images)):
            with (store.path / shard_name(shard)).open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        for name in ("cold", "warm"):
            began = time.perf_counter()
            faces = sum(len(batch.labels) for batch in our_batches(store, settings, steps))
            results[name] = {"faces_per_second": faces / (time.perf_counter() - began)}
    return results


def _decoded(store: Store, settings: Settings) -> Iterator[None]:
    encoded = cycle(padded(faces_in_memory(store)[0]))
    kept = np.mean(settings.augment.crop) ** 0.5  # of each side
    while True:
        for face in islice(encoded, settings.train.batch_size):
            image = cv2.imdecode(face, cv2.IMREAD_COLOR_RGB)
            assert image is not None
            if kept < 1 or len(image) != IMAGE_SIZE:
                side = int(kept * len(image))
                cv2.resize(image[:side, :side], (IMAGE_SIZE, IMAGE_SIZE))
        yield


def _enlarged(store: Store, folder: Path) -> Store:
    def enlarge(face: bytes) -> bytes:
        image = cv2.imdecode(np.frombuffer(face, np.uint8), cv2.IMREAD_COLOR)
        assert image is not None
        return cv2.imencode(".jpg", cv2.resize(image, (LARGE_SIZE,) * 2, interpolation=cv2.INTER_CUBIC))[1].tobytes()

    faces = [enlarge(face) for face in faces_in_memory(store, LARGE_FACES)[0]]
    write_table(folder / shard_name(0), image=pa.array(faces, pa.large_binary()))
    write_table(folder / INDEX, identity=pa.array(np.arange(len(faces), dtype=np.int32) % 2))
    write_manifest(folder, Manifest(len(faces), 2, 0, [len(faces)], LARGE_SIZE, fingerprint="", source_signature=""))
    return Store(folder)
