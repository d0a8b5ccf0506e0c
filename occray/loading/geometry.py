"""From each face's uniform draws to how it is cropped, moved, mirrored and blurred."""

import numpy as np

from occray.settings import AugmentSettings

BLUR = (0.6 / 112, 1.5 / 112)  # least and most s.d., as shares of the side


class Geometry:
    def __init__(self, augment: AugmentSettings, size: int, stored_size: int | None) -> None:
        self.augment, self.size = augment, size
        self._distorts = bool(augment.zoom or augment.turn or augment.blur)
        self._resamples = stored_size != size or augment.crop != (1, 1) or augment.shift > 0 or self._distorts
        self.draws_per_face = 9 if self._distorts else 6

    def arguments(self, uniform: np.ndarray) -> dict[str, np.ndarray]:
        """Only `flip` where that is enough. Otherwise `region` and perhaps `distortion`, as `resampling` takes them."""
        flip = (uniform[:, 0] < 0.5) & self.augment.flip
        if not self._resamples:
            return {"flip": flip.astype(np.int32)}
        region = {"region": self._regions(uniform, flip)}
        return region | {"distortion": self._distortions(uniform)} if self._distorts else region

    def _regions(self, uniform: np.ndarray, flip: np.ndarray) -> np.ndarray:
        least, most = self.augment.crop
        side = np.sqrt(least + (most - least) * uniform[:, 1:2])
        start = (1 - side) * uniform[:, 2:4] + self.augment.shift * (2 * uniform[:, 4:6] - 1)  # (faces, 2) as (y, x)
        wider = side * self.augment.zoom * (uniform[:, 6:7] - 0.5) if self._distorts else 0
        start, end = start - wider, start + side + wider
        start[flip, 1], end[flip, 1] = end[flip, 1], start[flip, 1]  # a region that runs backwards mirrors for free
        return np.concatenate([start, end], axis=1)

    def _distortions(self, uniform: np.ndarray) -> np.ndarray:
        draw, share = uniform[:, 8], self.augment.blur
        blur = self.size * np.interp(draw, (0, share), BLUR) * (draw < share)
        return np.stack([self.augment.turn * (2 * uniform[:, 7] - 1), blur], axis=1, dtype=np.float32)
