"""The time and memory that planning a whole epoch takes, on a made store that has labels but no images."""

import re
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from occray.bench.isolated import isolated
from occray.config import resolve_settings
from occray.data.attribute_names import OCCLUDING
from occray.data.attributes import write_given
from occray.data.store import INDEX, Manifest, Store, write_manifest, write_table
from occray.errors import OccrayError
from occray.loading.feed import WINDOW_BYTES
from occray.loading.loader import plan_loader
from occray.share import Share

RECIPES = ("bfl", "oreo-bfl")  # a shuffle of faces, and one of balanced pairs
LEAST_IDENTITIES, MOST_FACES = 2000, 2**31 - 1
FACE_BYTES = 4000
ATTRIBUTE_SHARE = 0.06  # of the faces, for each attribute; CelebA's mean


def bench_plan(faces: int = 42_000_000, identities: int = 2_000_000) -> dict[str, dict[str, float]]:
    """For each recipe: `first_step_seconds`, the `epoch_seconds` to choose every step's faces too, and `peak_gb`.

    The steps are chosen a window at a time, as in training, but all by one process. Its peak counts mapped files.
    """
    if not LEAST_IDENTITIES <= identities <= faces <= MOST_FACES:
        raise OccrayError(f"give at least {LEAST_IDENTITIES:,} identities, and from as many to {MOST_FACES:,} faces.")
    with tempfile.TemporaryDirectory(prefix="occray-bench-") as folder:
        _write_labels(Path(folder), faces, identities)
        return {recipe: isolated(partial(_timed, Path(folder), recipe))[0] for recipe in RECIPES}


def _write_labels(folder: Path, faces: int, identities: int) -> None:
    """Identities are long-tailed in size and their faces scattered, which is the harder case."""
    rng = np.random.default_rng(0)
    weights = rng.lognormal(size=identities)
    faces_of = 1 + rng.multinomial(faces - identities, weights / weights.sum())
    identity = rng.permutation(np.repeat(np.arange(identities, dtype=np.int32), faces_of))
    write_table(folder / INDEX, identity=pa.array(identity))
    write_given(folder, {name: (rng.random(faces, np.float32) < ATTRIBUTE_SHARE).view(np.int8) for name in OCCLUDING})
    write_manifest(folder, Manifest(faces, identities, 0, [faces], 112, fingerprint="", source_signature=""))


def _timed(folder: Path, recipe: str) -> dict[str, float]:
    settings, began = resolve_settings(recipe), time.perf_counter()
    plan = plan_loader(settings, Store(folder)).plan
    steps, window = range(plan.steps_per_epoch), WINDOW_BYTES // (plan.batch_size * FACE_BYTES)
    times = []
    for first in steps[::window]:
        plan.choose(steps[first : first + window], Share())
        times.append(time.perf_counter() - began)
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return {"first_step_seconds": times[0], "epoch_seconds": times[-1], "peak_gb": int(kibibytes) * 1024 / 1e9}
