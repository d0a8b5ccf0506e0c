"""BFL's three settings: N-N is the plain pairs, N-O occludes each right face, and O-O both faces."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from PIL import Image

from occray.data.images import network_input
from occray.errors import OccrayError
from occray.evaluation.metrics import Metrics, verification_metrics
from occray.occlusion.placement import Occluders

BATCH_SIZE = 128

Embed = Callable[[np.ndarray], np.ndarray]  # (n, size, size, 3) uint8 RGB -> (n, embedding)
ViewBatch = tuple[np.ndarray, np.ndarray]  # the views' numbers and their pixels


@dataclass(frozen=True)
class Pairs:
    faces: np.ndarray  # (pairs, 2) numbers of the left and the right face
    same: np.ndarray  # (pairs,) bool
    folds: int = 10


def view_batches(
    pairs: Pairs, read_face: Callable[[int], Image.Image], occluders: Occluders, size: int, seed: int
) -> Iterator[ViewBatch]:
    """Every picture to embed, from one decoding of each face.

    Views 2p and 2p + 1 are the occluded sides of pair p. The clean faces follow in order.
    """

    def views() -> Iterator[tuple[int, np.ndarray]]:
        sides = pairs.faces.ravel()
        faces, counts = np.unique(sides, return_counts=True)
        sides_of = np.split(np.argsort(sides), counts.cumsum()[:-1])
        for number, (face, its_sides) in enumerate(zip(faces.tolist(), sides_of, strict=True)):
            picture = read_face(face)
            yield len(sides) + number, network_input(picture, size)
            for side in its_sides:
                yield side, network_input(occluders.occlude(picture, np.random.default_rng([seed, side])), size)

    remaining = views()
    while batch := list(islice(remaining, BATCH_SIZE)):
        numbers, pixels = zip(*batch, strict=True)
        yield np.array(numbers), np.stack(pixels)


def score_views(pairs: Pairs, batches: Iterable[ViewBatch], embed: Embed, mirror: bool) -> dict[str, Metrics]:
    numbers, parts = [], []
    for batch_numbers, pixels in batches:
        numbers.append(batch_numbers)
        parts.append(embed(pixels) + embed(np.ascontiguousarray(pixels[:, :, ::-1])) if mirror else embed(pixels))
    embeddings = np.concatenate(parts)[np.argsort(np.concatenate(numbers))]
    lengths = np.linalg.norm(embeddings, axis=1, keepdims=True)
    if not np.isfinite(lengths).all():
        raise OccrayError("the model gives non-finite embeddings; train it again with a lower --optimizer.lr.")
    embeddings /= lengths.clip(1e-12)

    sides = pairs.faces.size
    occluded = embeddings[:sides].reshape(len(pairs.same), 2, -1)
    clean = embeddings[sides:][np.unique(pairs.faces, return_inverse=True)[1]]  # (pairs, 2, embedding)
    settings = {"N-N": (clean, clean), "N-O": (clean, occluded), "O-O": (occluded, occluded)}
    return {
        name: verification_metrics(np.vecdot(left[:, 0], right[:, 1]), pairs.same, pairs.folds)
        for name, (left, right) in settings.items()
    }
