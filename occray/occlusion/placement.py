"""Where test occluders go on an aligned face: the O of N-O and O-O."""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class Occluders:
    name: str
    cutouts: dict[str, list[Image.Image]]  # RGBA pictures by kind

    def occlude(self, face: Image.Image, rng: np.random.Generator) -> Image.Image:
        """Return a copy of `face` under one random cut-out."""
        kinds = list(self.cutouts)
        frequencies = np.array([PLACEMENTS[kind].frequency for kind in kinds])
        kind = kinds[rng.choice(len(kinds), p=frequencies / frequencies.sum())]
        cutout = self.cutouts[kind][rng.integers(len(self.cutouts[kind]))]
        place = PLACEMENTS[kind]

        if place.height is None:
            size = np.array(cutout.size) * rng.uniform(*place.width) / max(cutout.size)
        else:
            size = np.array([rng.uniform(*place.width), rng.uniform(*place.height)])
        corner = np.array([rng.uniform(*place.x), rng.uniform(*place.y)]) - size / 2
        scale = np.array(face.size) / TEMPLATE_SIZE
        width, height = (max(1, round(length)) for length in size * scale)
        left, top = (round(position) for position in corner * scale)

        patch = cutout.resize((width, height), Image.Resampling.BILINEAR)
        occluded = face.copy()
        occluded.paste(patch, (left, top), mask=patch)
        return occluded
