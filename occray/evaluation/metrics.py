"""Verification metrics, from each pair's cosine and whether it is a match."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

FAR_TARGETS = (1e-3, 1e-2, 1e-1)
DISTANCE_THRESHOLDS = np.arange(0, 4, 0.01)


class Roc:
    """A pair is accepted if its score is above the threshold."""

    def __init__(self, scores: np.ndarray, same: np.ndarray) -> None:
        self.matches, self.impostors = np.sort(scores[same]), np.sort(scores[~same])

    def auc(self) -> float:
        """The chance that a match outscores a mismatch, with a tie as a half."""
        far, tar = self._corners()
        return float(np.trapezoid(tar, far))

    def eer(self) -> float:
        """Where the curve, drawn straight through ties, has FAR = 1 − TAR."""
        far, tar = self._corners()
        return float(np.interp(1, far + tar, far))

    def threshold(self, far: float) -> float | None:
        """The lowest whose FAR does not exceed `far`, or None with too few impostors to measure it."""
        allowed = allowed_false_accepts(far, len(self.impostors))
        return float(self.impostors[-1 - allowed]) if allowed else None

    def tar(self, threshold: float | None) -> float | None:
        return None if threshold is None else float((self.matches > threshold).mean())

    def far(self, threshold: float) -> float:
        return float((self.impostors > threshold).mean())

    def curve(self, points: int = 200) -> tuple[np.ndarray, np.ndarray]:
        """FARs, evenly spaced on a log scale, and the TAR at each."""
        count = len(self.impostors)
        allowed = np.unique(np.geomspace(1, count, points).round().astype(int)).clip(max=count - 1)
        return allowed / count, _share_above(self.matches, self.impostors[-1 - allowed], "right")

    def figures(self, fars: Sequence[float] = FAR_TARGETS) -> dict[str, Any]:
        if not (len(self.matches) and len(self.impostors)):
            unknown = dict.fromkeys(f"{far:g}" for far in fars)
            return {"auc": None, "eer": None, "tar_at_far": unknown, "threshold_at_far": unknown}
        thresholds = {f"{far:g}": self.threshold(far) for far in fars}
        tars = {far: self.tar(threshold) for far, threshold in thresholds.items()}
        return {"auc": self.auc(), "eer": self.eer(), "tar_at_far": tars, "threshold_at_far": thresholds}

    def _corners(self) -> tuple[np.ndarray, np.ndarray]:
        """The curve rises only at a match's score, so two points for each of those give all of it."""
        levels = np.unique(self.matches)[::-1]

        def rates(scores: np.ndarray) -> np.ndarray:
            around = np.stack([_share_above(scores, levels, "right"), _share_above(scores, levels, "left")], axis=1)
            return np.concatenate([[0], around.ravel(), [1]])

        return rates(self.impostors), rates(self.matches)


def auc(scores: np.ndarray, same: np.ndarray) -> float:
    return Roc(scores, same).auc()


def allowed_false_accepts(far: float, impostors: int) -> int:
    return min(int(far * impostors + 1e-9), impostors - 1) if impostors else 0


def verification_metrics(cosines: np.ndarray, same: np.ndarray, fold: np.ndarray) -> dict[str, Any]:
    """Each `_std` is the population s.d. over folds. A fold's TAR is taken at the whole set's threshold."""
    members = [fold == number for number in range(fold.max() + 1)]
    right = decided_rightly(cosines, same, fold)
    accuracies = [right[member].mean() for member in members]
    rocs = [Roc(cosines[member], same[member]) for member in members if 0 < same[member].mean() < 1]
    whole = Roc(cosines, same).figures()
    return {
        "accuracy": float(np.mean(accuracies)),
        "accuracy_std": float(np.std(accuracies)),
        **whole,
        "auc_std": _spread(roc.auc() for roc in rocs),
        "eer_std": _spread(roc.eer() for roc in rocs),
        "tar_at_far_std": {far: _spread(roc.tar(at) for roc in rocs) for far, at in whole["threshold_at_far"].items()},
    }


def decided_rightly(cosines: np.ndarray, same: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """(pairs,) bool. As InsightFace: each fold is decided at the first threshold that is best on the others."""
    distances = 2 - 2 * cosines.astype(np.float64)
    members = (fold == number for number in range(fold.max() + 1))
    correct = np.array([_correct_at_thresholds(distances[member], same[member]) for member in members])
    best = (correct.sum(axis=0) - correct).argmax(axis=1)  # (folds,)
    return (distances < DISTANCE_THRESHOLDS[best[fold]]) == same


def contiguous_folds(pairs: int, folds: int = 10) -> np.ndarray:
    """(pairs,) each pair's fold. The first folds take what is left over."""
    return np.repeat(np.arange(folds), [len(part) for part in np.array_split(np.empty(pairs), folds)])


def _correct_at_thresholds(distances: np.ndarray, same: np.ndarray) -> np.ndarray:
    matches, mismatches = (np.searchsorted(np.sort(distances[kind]), DISTANCE_THRESHOLDS) for kind in (same, ~same))
    return matches + (~same).sum() - mismatches


def _share_above(ascending: np.ndarray, levels: np.ndarray, side: Any) -> np.ndarray:
    return 1 - np.searchsorted(ascending, levels, side) / len(ascending)


def _spread(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.std(known)) if len(known) > 1 else None
