"""From a photo, or a crop that is already aligned, to an aligned face. Everything that reads faces comes here."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from occray.data.files import UnreadableImageError

if TYPE_CHECKING:
    from occray.data.detector import Detector

LARGEST_CROP = 128  # pixels a side; LFW's and CASIA's unaligned photos are squares of 250, and MFR2's of 160
NOT_ALIGNED = "not an aligned crop"
_MOST_DISPLACEMENT = 8  # pixels of 112, by which the detector and a crop's makers may disagree


def looks_aligned(size: tuple[int, int]) -> bool:
    return size[0] == size[1] <= LARGEST_CROP


@dataclass(frozen=True)
class Aligner:
    """`align` is True to look for the face in every image, and False to take every square for an aligned crop.

    With None, small squares are crops, and the rest are photos: searched if `detect` allows it, and else refused.
    """

    align: bool | None = None
    detect: bool = True

    def __call__(self, image: Image.Image, landmarks: np.ndarray | None = None) -> Image.Image:
        """`image` itself if it is a crop, or else a face of 112 px. Raises UnreadableImageError with the reason."""
        if landmarks is None and self.keeps(image.size):
            return image
        from occray.data import alignment  # OpenCV, for which crops need not wait

        if landmarks is None:
            landmarks = self._detected(image)
            in_place = alignment.displacement(landmarks * alignment.SIZE / image.width) < _MOST_DISPLACEMENT
            if in_place and looks_aligned(image.size):
                return image
        elif not (landmarks.mean(axis=0) < image.size).all() or not (landmarks.mean(axis=0) > 0).all():
            raise UnreadableImageError(f"its landmarks lie outside its {image.width}×{image.height} pixels")
        elif np.ptp(landmarks, axis=0).max() < 2:
            raise UnreadableImageError("its landmarks are all at one point")
        return alignment.align_face(image, landmarks)

    def keeps(self, size: tuple[int, int]) -> bool:
        """Whether an image of this size, without landmarks, is taken as it is."""
        return looks_aligned(size) if self.align is None else not self.align and size[0] == size[1]

    @cached_property
    def detector(self) -> "Detector":
        """Loaded on first use. Use it before pickling, and workers get its weights too."""
        from occray.data.detector import Detector

        return Detector()

    def _detected(self, photo: Image.Image) -> np.ndarray:
        if not (self.detect if self.align is None else self.align):
            raise UnreadableImageError(f"{NOT_ALIGNED}: it has {photo.width}×{photo.height} pixels")
        if (landmarks := self.detector.main_face(photo)) is None:
            raise UnreadableImageError("no face found")
        return landmarks
