"""Verification metrics, from each pair's cosine and whether it is a match."""

from typing import TypedDict

import numpy as np

FAR_TARGETS = (1e-3, 1e-2, 1e-1)
DISTANCE_THRESHOLDS = np.arange(0, 4, 0.01)


class Metrics(TypedDict):
    accuracy: float
    accuracy_std: float
    auc: float
    tar_at_far: dict[str, float | None]


def verification_metrics(cosines: np.ndarray, same: np.ndarray, folds: int = 10) -> Metrics:
    accuracies = fold_accuracies(cosines, same, folds)
    return {
        "accuracy": float(accuracies.mean()),
        "accuracy_std": float(accuracies.std()),
        "auc": auc(cosines, same),
        "tar_at_far": {f"{far:g}": tar_at_far(cosines, same, far) for far in FAR_TARGETS},
    }


def fold_accuracies(cosines: np.ndarray, same: np.ndarray, folds: int) -> np.ndarray:
    """As InsightFace: contiguous folds, each scored at the first threshold that is best on the others."""
    distances = 2 - 2 * cosines.astype(np.float64)
    members = np.array_split(np.arange(len(same)), folds)
    correct = np.array([_correct_at_thresholds(distances[fold], same[fold]) for fold in members])  # (folds, thresholds)
    best = (correct.sum(axis=0) - correct).argmax(axis=1)
    return correct[np.arange(folds), best] / [len(fold) for fold in members]


def auc(scores: np.ndarray, same: np.ndarray) -> float:
    """The chance that a match outscores a mismatch, with a tie as a half."""
    impostors = np.sort(scores[~same])
    below, not_above = (np.searchsorted(impostors, scores[same], side) for side in ("left", "right"))
    return float((below + not_above).mean() / 2 / len(impostors))


def tar_at_far(scores: np.ndarray, same: np.ndarray, far: float) -> float | None:
    """The highest TAR whose FAR does not exceed `far`, or None with too few impostors to measure it."""
    impostors = np.sort(scores[~same])[::-1]
    allowed = int(far * len(impostors) + 1e-9)
    return float((scores[same] > impostors[allowed]).mean()) if allowed else None


def _correct_at_thresholds(distances: np.ndarray, same: np.ndarray) -> np.ndarray:
    matches, mismatches = (np.searchsorted(np.sort(distances[kind]), DISTANCE_THRESHOLDS) for kind in (same, ~same))
    return matches + (~same).sum() - mismatches
