"""Where test occluders go on an aligned face: the O of N-O and O-O."""

from bisect import bisect
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from PIL import Image

TEMPLATE_SIZE = 112  # every length below is in pixels of a face of this size

Range = tuple[int, int]


@dataclass(frozen=True)
class Placement:
    frequency: int
    x: Range  # of the centre
    y: Range
    width: Range
    height: Range | None  # None keeps the shape, and `width` is then the longer side


PLACEMENTS = {
    "upper": Placement(90, x=(56, 56), y=(49, 54), width=(80, 96), height=(32, 44)),
    "lower": Placement(70, x=(56, 56), y=(88, 94), width=(86, 102), height=(50, 60)),
    "random": Placement(30, x=(30, 82), y=(30, 82), width=(56, 80), height=None),
    "large": Placement(10, x=(40, 72), y=(40, 72), width=(76, 92), height=(76, 92)),
}


class Cover(NamedTuple):
    """A cut-out in its place."""

    kind: str
    cutout: Image.Image  # RGBA
    x: float  # of the centre
    y: float
    width: float
    height: float

    def on(self, face: Image.Image) -> Image.Image:
        covered, (patch, corner) = face.copy(), self._fitted(face.width)
        covered.paste(patch, corner, mask=patch)
        return covered

    def alone(self, face_size: int) -> np.ndarray:
        """(face_size, face_size, 4), transparent around it."""
        layer = Image.new("RGBA", (face_size, face_size))
        layer.paste(*self._fitted(face_size))
        return np.asarray(layer)

    def _fitted(self, face_size: int) -> tuple[Image.Image, tuple[int, int]]:
        scale = face_size / TEMPLATE_SIZE
        size = max(1, round(self.width * scale)), max(1, round(self.height * scale))
        corner = round((self.x - self.width / 2) * scale), round((self.y - self.height / 2) * scale)
        return self.cutout.resize(size, Image.Resampling.BILINEAR), corner


@dataclass(frozen=True)
class Occluders:
    name: str
    cutouts: dict[str, list[Image.Image]]  # RGBA pictures by kind

    def occlude(self, face: Image.Image, rng: np.random.Generator) -> Image.Image:
        """Return a copy of `face` under one random cut-out."""
        return self.choose(rng).on(face)

    def choose(self, rng: np.random.Generator) -> Cover:
        ends = list(accumulate(PLACEMENTS[kind].frequency for kind in self.cutouts))
        kind = list(self.cutouts)[bisect(ends, rng.random() * ends[-1])]
        cutout, place = self.cutouts[kind][rng.integers(len(self.cutouts[kind]))], PLACEMENTS[kind]
        width = rng.uniform(*place.width)
        if place.height is None:
            width, height = (side * width / max(cutout.size) for side in cutout.size)
        else:
            height = rng.uniform(*place.height)
        return Cover(kind, cutout, rng.uniform(*place.x), rng.uniform(*place.y), width, height)
