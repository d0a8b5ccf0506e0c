"""The cosine above which two faces count as one person, for any false accept rate."""

from dataclasses import dataclass

import numpy as np

from occray.evaluation.metrics import Roc
from occray.evaluation.request import DEFAULT_FAR

MOST_FACES = 4000  # 8 million pairs
FARS = 10.0 ** -np.arange(0.5, 7, 0.25)
STEPS_FOR_SLOPE = 8  # two decades


@dataclass(frozen=True)
class Calibration:
    fars: list[float]  # falling, as far as the pairs could measure
    thresholds: list[float]
    identities: int
    impostor_pairs: int

    def threshold(self, far: float = DEFAULT_FAR) -> float:
        """Past the lowest measured FAR, atanh(cosine) goes on rising by the same amount for each decade."""
        decades, levels = -np.log10(self.fars), np.arctanh(np.clip(self.thresholds, -1 + 1e-6, 1 - 1e-6))
        back = max(0, len(decades) - 1 - STEPS_FOR_SLOPE)
        slope = (levels[-1] - levels[back]) / (decades[-1] - decades[back])
        wanted = -np.log10(far)
        return float(np.tanh(np.interp(wanted, decades, levels) + slope * max(0, wanted - decades[-1])))

    def measures(self, far: float) -> bool:
        return far >= self.fars[-1]


def calibrate(embeddings: np.ndarray, people: np.ndarray) -> Calibration | None:
    """From every pair of these unit embeddings that shows two people; None if there are too few."""
    impostors = (embeddings @ embeddings.T)[people[:, None] < people]
    roc = Roc(impostors, np.zeros(len(impostors), bool))
    measured = {far: threshold for far in FARS.tolist() if (threshold := roc.threshold(far)) is not None}
    if len(measured) < 2:
        return None
    return Calibration(list(measured), list(measured.values()), len(np.unique(people)), len(impostors))
