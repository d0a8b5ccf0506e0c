"""BFL's multi-scale occlusion: squares of grey noise, cut from an atlas that brightens from top to bottom."""

import numpy as np

from occray.settings import UNIT_REFERENCE_SIZE, OcclusionSettings

FULL_NOISE_SIZE = 112  # below this, noise shrinks with the face, as resizing would shrink it
# Enough for 150,000 windows of any unit. More room would push the atlas out of the processor's cache.
LEAST_ROWS_PER_LEVEL, SPARE_COLUMNS = 32, 24
DRAWS_PER_UNIT = 4


class Units:
    def __init__(self, settings: OcclusionSettings, image_size: int, seed: int) -> None:
        self.image_size = image_size
        sizes = np.rint(np.array(settings.sizes) * image_size / UNIT_REFERENCE_SIZE).clip(1)
        self.sides = np.repeat(sizes, settings.counts).astype(np.int32)  # (units,) in pasting order
        self.draws_per_face = DRAWS_PER_UNIT * len(self.sides)

        largest = int(self.sides.max())  # down it, the mean rises by at most one grey level
        means = np.arange(settings.delta, 256 - settings.delta).repeat(max(largest, LEAST_ROWS_PER_LEVEL))
        shape = len(means), largest // 4 * 4 + SPARE_COLUMNS
        noise = np.random.default_rng(seed).standard_normal(shape, np.float32)
        grey = means[:, None] + noise * settings.delta * min(1, image_size / FULL_NOISE_SIZE)
        self.atlas = np.rint(grey).clip(0, 255).astype(np.uint8)[..., None].repeat(3, axis=2)

        # (2, units, 2): the places (y, x) that a unit can take in the atlas, and on the face
        room = np.array([shape, (image_size, image_size)])[:, None] - self.sides[:, None] + 1
        self._choices = room.ravel().astype(np.float32)

    def anchors(self, uniform: np.ndarray) -> np.ndarray:
        """From (faces, draws_per_face) uniform draws to (2, faces, units, 2) int32.

        Those are the top-left corners in the atlas and on the face, as (y, x).
        """
        return (uniform * self._choices).astype(np.int32).reshape(len(uniform), 2, -1, 2).swapaxes(0, 1)
