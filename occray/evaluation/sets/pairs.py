"""Pairs of faces, and drawing them where no list gives any."""

from dataclasses import dataclass

import numpy as np

from occray.errors import OccrayError
from occray.evaluation.metrics import contiguous_folds

MOST_PAIRS = 1_000_000  # each has two occluded faces of its own to embed


@dataclass(frozen=True)
class Pairs:
    faces: np.ndarray  # (pairs, 2) numbers of the left and the right face
    same: np.ndarray  # (pairs,) bool
    fold: np.ndarray  # (pairs,) from 0, without gaps

    def __len__(self) -> int:
        return len(self.same)

    @property
    def has_both_kinds(self) -> bool:
        return 0 < self.same.sum() < len(self)


def listed_pairs(source: object, sides: list, same: list[bool], fold: np.ndarray | None = None) -> tuple[Pairs, list]:
    """From each pair's left and right face in turn: the pairs, and the distinct faces that their numbers stand for."""
    if len(same) < 2:
        raise OccrayError(f"{source} has fewer than two pairs; is it the right file?")
    if len(same) > MOST_PAIRS:
        raise OccrayError(f"{source} has more than {MOST_PAIRS:,} pairs; split it.")
    number_of: dict[object, int] = {}
    faces = np.array([number_of.setdefault(side, len(number_of)) for side in sides]).reshape(-1, 2)
    if fold is None or len(set(fold.tolist())) < 2:  # a threshold must come from other pairs than those it decides
        fold = contiguous_folds(len(same))
    return Pairs(faces, np.array(same), np.unique(fold, return_inverse=True)[1]), list(number_of)


def draw_pairs(identity: np.ndarray, most: int) -> Pairs:
    """Matches and mismatches in turn, so that every fold is balanced. Identities are equally likely."""
    rng = np.random.default_rng(0)
    _, counts = np.unique(identity, return_counts=True)
    faces, firsts = np.argsort(identity, kind="stable"), counts.cumsum() - counts
    each = min(most // 2, int((counts * (counts - 1) // 2).sum()))

    same = np.tile([True, False], each)
    left_person = rng.integers(len(counts), size=2 * each)
    alone = same & (counts[left_person] < 2)
    left_person[alone] = rng.choice(np.flatnonzero(counts > 1), alone.sum())
    right_person = np.where(same, left_person, (left_person + rng.integers(1, len(counts), 2 * each)) % len(counts))
    left_photo = rng.integers(counts[left_person])
    right_photo = (left_photo + rng.integers(same, counts[right_person])) % counts[right_person]  # never itself
    chosen = np.stack([firsts[left_person] + left_photo, firsts[right_person] + right_photo], axis=1)
    return Pairs(faces[chosen], same, contiguous_folds(2 * each, max(2, min(10, each))))


def without_repeats(pairs: Pairs) -> Pairs:
    """A pair that was drawn twice would count twice in a test of significance."""
    _, firsts = np.unique(np.sort(pairs.faces, axis=1), axis=0, return_index=True)
    matches, mismatches = (np.sort(firsts[pairs.same[firsts] == kind]) for kind in (True, False))
    each = min(len(matches), len(mismatches))
    kept = np.stack([matches[:each], mismatches[:each]], axis=1).ravel()
    return Pairs(pairs.faces[kept], pairs.same[kept], contiguous_folds(2 * each, max(2, min(10, each))))
