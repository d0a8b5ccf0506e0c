"""The occluders of `robust`: outlines of no particular thing, each filled with a random texture."""

import cv2
import numpy as np

from occray.occlusion.cutouts import fingerprint, layers, read_occluders
from occray.occlusion.textures import textures
from occray.settings import OcclusionSettings
from occray.storage import local_copy

LAYER_BYTES, LAYER_COUNTS = 2**27, (64, 4096)  # as many layers as fit, within these bounds
MOST_ELONGATION, MOST_OFF_CENTRE = 3.0, 0.3
CORNERS, WAVES = 48, np.arange(2, 9)  # of an outline
DRAWN_SIZE = 224  # outlines are filled at least this large and then shrunk, which softens their edges


class Shapes:
    """RGBA layers of a face's size. An occluder has one layer's outline and another's texture."""

    draws_per_face = 3

    def __init__(self, settings: OcclusionSettings, image_size: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        count = int(np.clip(LAYER_BYTES // (4 * image_size**2), *LAYER_COUNTS))
        self._drawn = count // 2 if settings.cutouts else count  # the rest hold the user's cut-outs
        self.opacity = np.stack([_filled(each, image_size) for each in outlines(self._drawn, settings.area, rng)])
        self.colours = textures(self._drawn, image_size, rng)
        self.cutout_share, self.fingerprint = 0.0, None
        if settings.cutouts:
            cutouts = read_occluders(local_copy(settings.cutouts), other_kind="random")
            placed = layers(cutouts, count - self._drawn, image_size, rng)
            self.colours = np.concatenate([self.colours, placed[..., :3]])
            self.opacity = np.concatenate([self.opacity, placed[..., 3:]])
            self.cutout_share, self.fingerprint = settings.cutout_share, fingerprint(cutouts)

    def choose(self, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From (faces, 3) draws to (faces, size, size, 1) opacity and (faces, size, size, 3) colours, both uint8."""
        drawn = (uniform[:, :2] * self._drawn).astype(int)
        cutout = self._drawn + (uniform[:, :1] * (len(self.opacity) - self._drawn)).astype(int)
        outline, texture = np.where(uniform[:, 2:] < self.cutout_share, cutout, drawn).T
        return self.opacity[outline], self.colours[texture]


def outlines(count: int, area: tuple[float, float], rng: np.random.Generator) -> np.ndarray:
    """(count, CORNERS) points x + iy, on a face whose side is 1: from round to boxy, and from smooth to ragged."""

    def uniform(least: float, most: float) -> np.ndarray:
        return rng.uniform(least, most, (count, 1))

    angles, boxiness = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False), uniform(2, 5)
    radii = (abs(np.cos(angles)) ** boxiness + abs(np.sin(angles)) ** boxiness) ** (-1 / boxiness)
    waves = rng.normal(size=(count, len(WAVES))) / WAVES * np.exp(2j * np.pi * rng.random((count, len(WAVES))))
    radii *= np.exp(uniform(0, 0.4) * (waves @ np.exp(1j * np.outer(WAVES, angles))).real)
    points = radii * (MOST_ELONGATION ** uniform(0, 1) * np.cos(angles) + 1j * np.sin(angles))

    enclosed = (points.conj() * np.roll(points, -1, axis=1)).imag.sum(axis=1, keepdims=True) / 2
    turn = np.where(uniform(0, 1) < 0.5, rng.normal(0, 0.15, (count, 1)), uniform(0, np.pi))  # half lie nearly level
    centre = 0.5 + 0.5j + MOST_OFF_CENTRE * (uniform(-1, 1) + 1j * uniform(-1, 1))
    return centre + points * np.sqrt(uniform(*area) / enclosed) * np.exp(1j * turn)


def _filled(outline: np.ndarray, size: int) -> np.ndarray:
    side = size * -(-DRAWN_SIZE // size)
    canvas = np.zeros((side, side), np.uint8)
    cv2.fillPoly(canvas, [(side * np.stack([outline.real, outline.imag], axis=1)).astype(np.int32)], (255,))
    return cv2.resize(canvas, (size, size), interpolation=cv2.INTER_AREA)[..., None]
