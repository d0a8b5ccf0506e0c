"""The epoch plan: which faces each step holds, and every random choice for each, as a pure function.

Any step is computed directly, so resuming or changing the number of workers replays nothing,
and an epoch of any size takes no memory.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from occray.data.split import Split
from occray.errors import OccrayError
from occray.share import Share

ORDER, AUGMENTATION, PAIRING = range(3)  # independent random streams
_FEISTEL_ROUNDS = 8


class Choice(NamedTuple):
    rows: np.ndarray  # (steps, faces of the share) rows of the store
    with_units: np.ndarray  # the same shape: where the face is occluded in place


@dataclass(frozen=True)
class EpochPlan:
    split: Split
    batch_size: int
    seed: int

    group_size = 1  # faces that go to one worker together

    def __post_init__(self) -> None:
        if self.split.faces < self.batch_size:
            raise OccrayError(
                f"the store has {self.split.faces} training faces, fewer than a batch of {self.batch_size}; "
                "lower --train.batch_size."
            )

    @property
    def steps_per_epoch(self) -> int:
        """Only whole batches. The few faces left over are others in each epoch."""
        return self.split.faces // self.batch_size

    def places(self, share: Share) -> range:
        """The share's positions within a batch."""
        return share.of(self.batch_size, self.group_size)

    def choose(self, steps: range, share: Share) -> Choice:
        """Steps count from 0 through all epochs."""
        epochs, positions = self.positions(steps, share)
        rows = self.split.training_rows(self.shuffle(epochs, positions, self.split.faces))
        return Choice(rows, with_units=np.zeros(rows.shape, bool))

    def positions(self, steps: range, share: Share) -> tuple[np.ndarray, np.ndarray]:
        """Each step's epoch as (steps, 1), and its faces' positions in that epoch as (steps, faces of the share)."""
        epochs, batches = np.divmod(np.array(steps)[:, None], self.steps_per_epoch)
        return epochs, batches * self.batch_size + np.array(self.places(share))

    def shuffle(self, epochs: np.ndarray, positions: np.ndarray, count: int) -> np.ndarray:
        """Each epoch has its own permutation of range(count)."""
        parts = [shuffled(positions[epochs[:, 0] == e], count, [self.seed, ORDER, e]) for e in np.unique(epochs)]
        return np.concatenate(parts)

    def uniform(self, step: int, share: Share, draws_per_face: int) -> np.ndarray:
        """(faces of the share, draws_per_face) float32 in [0, 1), fixed by seed, epoch and position."""
        epoch, batch = divmod(step, self.steps_per_epoch)
        places = self.places(share)
        words = -(-draws_per_face // 4)  # a 64-bit word gives four 16-bit draws
        stream = np.random.PCG64([self.seed, AUGMENTATION, epoch])
        stream.advance((batch * self.batch_size + places.start) * words)
        return stream.random_raw((len(places), words)).view(np.uint16)[:, :draws_per_face] * np.float32(2**-16)


def shuffled(positions: np.ndarray, count: int, seed: list[int]) -> np.ndarray:
    """What stands at `positions` in a random permutation of range(count).

    A Feistel network permutes the next power of four; values past `count` go through it again.
    """
    half = max(3, ((count - 1).bit_length() + 1) // 2)
    keys = np.random.SeedSequence(seed).generate_state(_FEISTEL_ROUNDS, np.uint64)
    values = positions.astype(np.uint64).ravel()
    pending = np.arange(len(values))
    while len(pending):
        left, right = np.divmod(values[pending], 1 << half)
        for key in keys:
            left, right = right, left ^ (hashed(right + key) >> (64 - half))
        values[pending] = (left << half) | right
        pending = pending[values[pending] >= count]
    return values.astype(np.int64).reshape(positions.shape)


def hashed(values: np.ndarray) -> np.ndarray:
    values = (values ^ (values >> 30)) * 0xBF58476D1CE4E5B9  # SplitMix64's multipliers
    return (values ^ (values >> 27)) * 0x94D049BB133111EB
