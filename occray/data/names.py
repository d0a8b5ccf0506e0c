"""Finding the images that a text file names, whatever its wrapper folders, extensions, slashes and letter case."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from occray.data.images import is_image_name
from occray.data.text import name_key
from occray.errors import OccrayError

ABSENT = -1


def find_images(file: Path, listed: Sequence[str], images: Sequence[str]) -> np.ndarray:
    """(listed,) the place in `images` of each name that `file` lists, or ABSENT.

    A name stands for the image whose path ends with it. If the file's outer folders fit no image, they are dropped,
    but never the identity's folder.
    """
    found = np.full(len(listed), ABSENT)
    depths = np.fromiter((slashed(name).count("/") + 1 for name in listed), np.int16, len(listed))
    in_folders = all("/" in image for image in images)
    for full_depth in np.unique(depths).tolist():
        rows = np.flatnonzero(depths == full_depth)
        names = [listed[row] for row in rows.tolist()]
        for depth in range(full_depth, min(full_depth, 1 + in_folders) - 1, -1):
            found[rows] = _find(file, names, images, depth)
            if (found[rows] != ABSENT).any():
                break
    if (found == ABSENT).all():
        raise OccrayError(f"{file} names none of the images: it has {listed[0]!r}, they {images[0]!r}.")
    return found


def spread(file: Path, found: np.ndarray, values: np.ndarray, images: Sequence[str], absent: float) -> np.ndarray:
    """From a row of `values` for each listed name to a row for each image."""
    rows, values = found[found != ABSENT], values[found != ABSENT]
    result = np.full((len(images), *values.shape[1:]), absent, values.dtype)
    result[rows] = values
    if len(clashes := np.flatnonzero((result[rows] != values).reshape(len(rows), -1).any(axis=1))):
        raise OccrayError(f"{file} lists {images[rows[clashes[0]]]!r} twice, differently; keep one row.")
    return result


def _find(file: Path, names: list[str], images: Sequence[str], depth: int) -> np.ndarray:
    wanted, keys = _keys(names, depth), _keys(images, depth)
    order = np.argsort(keys, kind="stable")
    first, end = np.searchsorted(keys[order], wanted), np.searchsorted(keys[order], wanted, side="right")
    found = np.where(end > first, order[np.minimum(first, len(order) - 1)], ABSENT)
    for row in np.flatnonzero(end - first > 1):  # the exact spelling may tell them apart
        fitting = order[first[row] : end[row]]
        exact = [image for image in fitting if f"/{images[image]}".endswith(f"/{slashed(names[row])}")]
        if len(exact) != 1:
            raise OccrayError(
                f"{file}: {names[row]!r} could be {images[fitting[0]]!r} or {images[fitting[-1]]!r}; "
                "write it as identity/image, or as its whole path."
            )
        found[row] = exact[0]
    return found


def _keys(names: Sequence[str], depth: int) -> np.ndarray:
    """A hash of each path's last `depth` parts: millions of strings would take gigabytes."""
    stems = (name.rpartition(".")[0] if is_image_name(name) else name for name in names)
    endings = ("/".join(name_key(slashed(stem)).split("/")[-depth:]) for stem in stems)
    return np.fromiter(map(hash, endings), np.int64, len(names))


def slashed(name: str) -> str:
    return name.replace("\\", "/").removeprefix("./")
