"""Embedding faces: here if they are few, and on Ray Data if they are many."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from occray.evaluation.views import BATCH_SIZE, Views, embed_part, in_order
from occray.inference.embedder import Embedder
from occray.progress import counted

RAY_FROM = 50_000  # faces: below this, even a small model is done before Ray would have paid for its start
FACES_A_TASK, FACES_A_STEP = 4096, 4 * BATCH_SIZE


def embed_views(model: Embedder, mirror: bool, views: Views) -> np.ndarray:
    work = partial(embed_part, model.embed, model.image_size, mirror, views.faces.load)
    views.picture(0)  # a mistake shows before Ray starts, and a detector, once loaded, travels with the work
    numbers, parts = zip(*views.parts(faces_a_part(len(views))), strict=True)
    results = map_parts(model, work, parts, len(views), views.faces.places)
    return in_order(len(views), zip(numbers, results, strict=True))


def faces_a_part(faces: int) -> int:
    return FACES_A_TASK if faces >= RAY_FROM else FACES_A_STEP


def map_parts[Task, Result](
    model: Embedder, work: Callable[[Task], Result], parts: Sequence[Task], faces: int, places: Sequence[Path]
) -> Iterable[Result]:
    """`work` runs `model` on a part's faces, which it reads from `places`."""
    description = f"Embedding {faces:,} faces"
    if faces < RAY_FROM:
        return counted(model.side_by_side(work, parts), len(parts), description)
    import ray

    from occray.cluster.parallel import map_chunks
    from occray.cluster.plugins import portable_user_parts
    from occray.cluster.session import ray_session

    with ray_session():
        portable_user_parts()
        return map_chunks(work, parts, description, gpu="GPU" in ray.cluster_resources(), paths=places)
