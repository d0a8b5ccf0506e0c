"""Which identities of a store are held out for validation, and dense numbers for the rest."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Split:
    """Holds only what is left out, so it stays small however large the store is."""

    held_identities: np.ndarray  # sorted
    held_rows: np.ndarray  # sorted
    faces: int  # left for training
    classes: int

    def training_rows(self, faces: np.ndarray) -> np.ndarray:
        """Store rows of the training faces with these numbers."""
        training_faces_before = self.held_rows - np.arange(len(self.held_rows))
        return faces + np.searchsorted(training_faces_before, faces, side="right")

    def labels(self, identities: np.ndarray) -> np.ndarray:
        """Class numbers, without gaps, of training identities."""
        return identities - np.searchsorted(self.held_identities, identities)


def hold_out(identity: np.ndarray, wanted: int) -> Split:
    """The choice ignores the run's seed, so that all runs on a store share one validation set."""
    faces_of = np.bincount(identity)
    can_be_paired = np.flatnonzero(faces_of >= 2)
    count = min(wanted, max(2, len(faces_of) // 10), len(can_be_paired), len(faces_of) - 2)
    held = np.sort(np.random.default_rng(0).permutation(can_be_paired)[: count if count >= 2 else 0])
    rows = np.flatnonzero(np.isin(identity, held))
    return Split(held, rows, faces=len(identity) - len(rows), classes=len(faces_of) - len(held))
