"""The time and memory that scoring takes at the size of IJB-C, from its lists on disk to every figure."""

import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from occray.errors import OccrayError
from occray.evaluation.protocols.ijb import score_templates
from occray.evaluation.sets.ijb import read_ijb

FACES, EMBEDDING_SIZE = 470_000, 512
SUBJECTS, PROBES, PAIRS = 3531, 19_593, 15_700_000  # as in IJB-C; each subject has one more template, in a gallery
NOISE = 12  # of a face around its subject


def bench_scoring(scale: float = 1.0) -> dict[str, float]:
    """Give `seconds` and `peak_gb` of IJB's 1:1 and 1:N under all three poolings, on random embeddings.

    `scale` multiplies the numbers of faces, templates and pairs. The peak is that of a process of its own, with the
    embeddings in it.
    """
    if not 0.01 <= scale <= 4:
        raise OccrayError(f"the scale is {scale}; give 0.01 to 4.")
    with tempfile.TemporaryDirectory(prefix="occray-") as folder:
        _in_new_process(_write_set, Path(folder), scale)
        return _in_new_process(_score, Path(folder))


def _in_new_process(function: Callable, *arguments: object) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _write_set(folder: Path, scale: float) -> None:
    rng = np.random.default_rng(0)
    faces, subjects, probes, pairs = (round(scale * count) for count in (FACES, SUBJECTS, PROBES, PAIRS))
    subject = np.append(np.arange(subjects), rng.integers(subjects, size=probes))  # of each template
    template = np.sort(np.append(np.arange(len(subject)), rng.integers(len(subject), size=faces - len(subject))))
    names = [f"{face}.jpg" for face in range(faces)]
    left, right = rng.integers(subjects, size=pairs), rng.integers(subjects, len(subject), size=pairs)
    lists = {
        "face_tid_mid.txt": [names, template, 4 * template + rng.integers(4, size=faces)],
        "name_5pts_score.txt": [names, *rng.uniform(0, 200, (10, faces)).round(3), rng.random(faces).round(3)],
        "template_pair_label.txt": [left, right, (subject[left] == subject[right]).astype(int)],
        "1N_gallery_G1.csv": [np.arange(0, subjects, 2), subject[:subjects:2]],
        "1N_gallery_G2.csv": [np.arange(1, subjects, 2), subject[1:subjects:2]],
        "1N_probe_mixed.csv": [np.arange(subjects, len(subject)), subject[subjects:]],
    }
    (folder / "meta").mkdir()
    plain = csv.WriteOptions(include_header=False, delimiter=" ", quoting_style="none")
    for name, columns in lists.items():
        csv.write_csv(pa.table(columns, [""] * len(columns)), str(folder / f"meta/ijbc_{name}"), plain)

    embeddings = NOISE * rng.standard_normal((faces, EMBEDDING_SIZE), np.float32)
    embeddings += rng.standard_normal((subjects, EMBEDDING_SIZE), np.float32)[subject[template]]
    np.save(folder / "embeddings.npy", embeddings)


def _score(folder: Path) -> dict[str, float]:
    began = time.perf_counter()
    lists = read_ijb(folder)
    read = time.perf_counter()
    figures = score_templates(lists, np.load(folder / "embeddings.npy")).figures["mean"]
    return {
        "embeddings": len(lists.names),
        "pairs": figures["1:1"]["pairs"],
        "auc": figures["1:1"]["auc"],
        "seconds": time.perf_counter() - began,
        "seconds_reading_lists": read - began,
        "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
    }
