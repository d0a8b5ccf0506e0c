"""OREO's occlusion-balanced sampling: an epoch of N faces is N/2 pairs, each of one identity."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from occray.data.split import Split
from occray.loading.plan import PAIRING, Choice, EpochPlan, hashed
from occray.share import Share


@dataclass(frozen=True)
class PairPlan(EpochPlan):
    """Faces 2i and 2i + 1 of a batch are a clean and an occluded face of one identity.

    An identity gets a pair for every two of its faces, and goes round each kind from a random start, so a face
    repeats only when its kind is used up. Without both kinds, it pairs two of the faces that it has.
    """

    grouped: np.ndarray  # (faces,) training rows by class, each class's clean faces first
    starts: np.ndarray  # (classes + 1,) where each class begins in `grouped`
    clean_counts: np.ndarray  # (classes,)
    unit_probability: float | None  # None where the recipe has no units

    group_size = 2

    @classmethod
    def of(
        cls, plain: EpochPlan, identity: np.ndarray, occluded: np.ndarray, unit_probability: float | None = None
    ) -> Self:
        """`identity` and `occluded` have a value for each row of the store."""
        split: Split = plain.split
        rows = np.delete(np.arange(len(identity), dtype=np.int32), split.held_rows)
        kinds = 2 * split.labels(identity[rows]) + occluded[rows]
        counts = np.bincount(kinds, minlength=2 * split.classes).reshape(-1, 2)
        kinds <<= 32  # with the row in the low half, a plain sort is stable, and many times faster than argsort
        kinds |= rows
        kinds.sort()
        grouped, starts = kinds.astype(np.int32), np.append(0, counts.sum(axis=1).cumsum())
        return cls(split, plain.batch_size, plain.seed, grouped, starts, counts[:, 0], unit_probability)

    @property
    def one_sided(self) -> tuple[int, int]:
        """How many identities have no occluded face, and how many no clean one."""
        return int((self.clean_counts == np.diff(self.starts)).sum()), int((self.clean_counts == 0).sum())

    def choose(self, steps: range, share: Share) -> Choice:
        epochs, positions = self.positions(steps, share)
        slots = self.shuffle(epochs, positions[:, ::2] // 2, self.split.faces // 2)  # (steps, pairs)
        # Every second face stands for a pair; which ones moves each epoch, or a lone face might never come.
        places = 2 * slots + epochs % (2 + self.split.faces % 2)
        label = np.searchsorted(self.starts, places, side="right") - 1
        start, clean = self.starts[label], self.clean_counts[label]
        faces = self.starts[label + 1] - start
        turn = (places - start) // 2  # which of its identity's pairs this is

        first_start, second_start = (self._draw(epochs, stream, label) for stream in range(2))
        two_sided = (clean > 0) & (clean < faces)
        with_units = np.zeros_like(two_sided)
        if self.unit_probability is not None:
            with_units = (clean == faces) | (self._draw(epochs, 2, slots) < self.unit_probability * 2**31)

        # Both faces from one pool, its clean faces or else all: the first from one half, the second from the other.
        pool = np.where(clean > 0, clean, faces)
        first = (first_start + turn) % pool
        half = (pool + 1) // 2
        from_pool = (first - turn % half + half + (second_start + turn) % np.maximum(pool - half, 1)) % pool
        really_occluded = clean + (second_start + turn) % np.maximum(faces - clean, 1)
        second = np.where(two_sided & ~with_units, really_occluded, from_pool)

        rows = self.grouped[start[..., None] + np.stack([first, second], axis=2)]
        units = np.stack([np.zeros_like(with_units), with_units], axis=2)
        return Choice(rows.reshape(len(steps), -1), units.reshape(len(steps), -1))

    def _draw(self, epochs: np.ndarray, stream: int, keys: np.ndarray) -> np.ndarray:
        """31 random bits for each key, fixed by the seed and its epoch."""
        salts = hashed(hashed(epochs.astype(np.uint64) + (self.seed << 32)) + (PAIRING + stream))
        return (hashed(keys.astype(np.uint64) + salts) >> 33).astype(np.int64)
