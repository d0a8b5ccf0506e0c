"""Verification on a store's held-out identities. The pairs and their occluders never change."""

from functools import cached_property

import numpy as np

from occray.data.images import decode
from occray.data.split import Split
from occray.data.store import Store
from occray.evaluation.verification import Embed, Pairs, ViewBatch, score_views, view_batches
from occray.occlusion.drawn import drawn_occluders


class Validation:
    def __init__(self, store: Store, split: Split, most_pairs: int, image_size: int) -> None:
        self._store, self._rows, self._image_size = store, split.held_rows, image_size
        self._pairs = draw_pairs(store.identity[split.held_rows], most_pairs)

    def __call__(self, embed: Embed) -> dict[str, float]:
        results = score_views(self._pairs, self._views, embed, mirror=False)
        return {
            f"validation/{setting}/{name}": value
            for setting, metrics in results.items()
            for name, value in (("accuracy", metrics["accuracy"]), ("auc", metrics["auc"]))
        }

    @cached_property
    def _views(self) -> list[ViewBatch]:
        encoded = self._store.read(self._rows).to_pylist()
        occluders = drawn_occluders()
        return list(view_batches(self._pairs, lambda face: decode(encoded[face]), occluders, self._image_size, seed=0))


def draw_pairs(identity: np.ndarray, most: int) -> Pairs:
    """Matches and mismatches in turn, so that every fold is balanced. Identities are equally likely."""
    rng = np.random.default_rng(0)
    _, counts = np.unique(identity, return_counts=True)
    faces, firsts = np.argsort(identity, kind="stable"), counts.cumsum() - counts
    each = min(most // 2, int((counts * (counts - 1) // 2).sum()))

    same = np.tile([True, False], each)
    left_person = rng.integers(len(counts), size=2 * each)
    right_person = np.where(same, left_person, (left_person + rng.integers(1, len(counts), 2 * each)) % len(counts))
    left_photo = rng.integers(counts[left_person])
    right_photo = (left_photo + rng.integers(same, counts[right_person])) % counts[right_person]  # never itself
    chosen = np.stack([firsts[left_person] + left_photo, firsts[right_person] + right_photo], axis=1)
    return Pairs(faces[chosen], same, folds=min(10, each))
