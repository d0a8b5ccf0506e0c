"""Five landmarks for each photo, as VGGFace2, CelebA, LFW and IJB list them."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from occray.data.alignment import misfit
from occray.data.images import is_image_name
from occray.data.names import find_images, spread
from occray.data.text import check_count, iter_rows, titles_and_body, trimmed
from occray.errors import OccrayError

_LARGEST = 1e6
_MOST_FRONTAL_MISFIT = 10
_ORDER = "x and y of the left eye, right eye, nose, left and right corner of the mouth"


@dataclass(frozen=True)
class LandmarkFile:
    path: Path
    images: list[str]
    points: np.ndarray  # (images, 5, 2) float32

    def of(self, images: Sequence[str]) -> np.ndarray:
        """(images, 5, 2), NaN for an image that the file does not list."""
        return spread(self.path, find_images(self.path, self.images, images), self.points, images, np.nan)


def read_landmarks(path: Path) -> LandmarkFile:
    """Each row is an image, ten coordinates and perhaps a detector's score."""
    rows = iter_rows(path, fits=_coordinates)
    titles, first, body = titles_and_body(rows, _is_data)
    if not first:
        raise OccrayError(f"{path} has no rows of an image and then ten numbers; give {_ORDER}.")
    images, numbers, width = [], array("f"), len(trimmed(first))
    for line, cells in body:
        if not (coordinates := _coordinates(cells)) or len(trimmed(cells)) != width:
            raise OccrayError(f"{path}, line {line}: expected an image and then ten numbers; give {_ORDER}.")
        images.append(cells[0])
        numbers.extend(coordinates)
    check_count(path, titles, len(images))
    points = np.frombuffer(numbers, np.float32).reshape(-1, 5, 2)
    sample = points[:: -(-len(points) // 1000)]
    if np.quantile(misfit(sample), 0.1) > _MOST_FRONTAL_MISFIT:
        raise OccrayError(f"the points in {path} do not have the shape of faces; give {_ORDER}, in this order.")
    if np.median(np.ptp(sample, axis=1).max(axis=1)) < 2:
        raise OccrayError(f"the points in {path} look like shares of the photos' sides; give them in pixels.")
    return LandmarkFile(path, images, points)


def _is_data(cells: list[str]) -> bool:
    """Also a faulty row, which must not pass for a title; but not pandas' header of 0, 1, 2 and so on."""
    if coordinates := _coordinates(cells):
        return any(second - first != 1 for first, second in pairwise(coordinates))
    return is_image_name(cells[0]) or sum(cell[:1].isdecimal() for cell in cells[1:]) > 5


def _coordinates(cells: list[str]) -> list[float]:
    """Empty if the row is not one of landmarks."""
    if len(cells := trimmed(cells)) not in (11, 12) or not cells[0]:
        return []
    try:
        numbers = [float(cell.replace(",", ".")) for cell in cells[1:]]  # a decimal comma
    except ValueError:
        return []
    return numbers[:10] if sum(map(abs, numbers)) < _LARGEST else []  # false of NaN too
