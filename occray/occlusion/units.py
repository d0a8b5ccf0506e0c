"""BFL's multi-scale occlusion: squares of grey noise, cut from an atlas with a band for each mean."""

import numpy as np

from occray.settings import UNIT_REFERENCE_SIZE, OcclusionSettings

FULL_NOISE_SIZE = 112  # below this, noise shrinks with the face, as resizing would shrink it
BAND_SLACK = (16, 96)  # about how far a unit can slide within its band, down and across
DRAWS_PER_UNIT = 5


class Units:
    def __init__(self, settings: OcclusionSettings, image_size: int, seed: int) -> None:
        self.image_size = image_size
        sizes = np.rint(np.array(settings.sizes) * image_size / UNIT_REFERENCE_SIZE).clip(1)
        self.sides = np.repeat(sizes, settings.counts).astype(np.int32)  # (units,) in pasting order
        self.draws_per_face = DRAWS_PER_UNIT * len(self.sides)

        means = np.arange(settings.delta, 256 - settings.delta)
        self._band_height, width = (int(self.sides.max()) // 4 * 4 + slack for slack in BAND_SLACK)
        noise = np.random.default_rng(seed).standard_normal((len(means), self._band_height, width), np.float32)
        grey = means[:, None, None] + noise * settings.delta * min(1, image_size / FULL_NOISE_SIZE)
        self.atlas = np.rint(grey).clip(0, 255).astype(np.uint8).reshape(-1, width, 1).repeat(3, axis=2)

        # (2, units, 2): the places (y, x) that a unit can take in a band, and on the face
        room = np.array([[self._band_height, width], [image_size, image_size]])[:, None] - self.sides[:, None] + 1
        self._choices = np.append(room, np.full(len(self.sides), len(means))).astype(np.float32)  # then its bands

    def anchors(self, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From (faces, draws_per_face) uniform draws to top-left corners in the atlas and on the face.

        Both are (faces, units, 2) int32, as (y, x).
        """
        chosen, units = (uniform * self._choices).astype(np.int32), len(self.sides)
        in_atlas, on_face = chosen[:, : 4 * units].reshape(-1, 2, units, 2).swapaxes(0, 1)
        in_atlas[..., 0] += chosen[:, 4 * units :] * self._band_height
        return in_atlas, on_face
