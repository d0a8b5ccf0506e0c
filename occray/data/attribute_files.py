"""CelebA's table of attributes and VGGFace2's file for each attribute, matched to a source's images."""

import re
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from occray.data.attribute_names import OCCLUDING, UNKNOWN
from occray.data.images import is_image_name
from occray.data.names import find_images, spread
from occray.data.text import Row, check_count, iter_rows, titles_and_body, trimmed
from occray.errors import OccrayError

_VALUES = {
    **dict.fromkeys(("", "na", "n/a", "nan"), UNKNOWN),
    **dict.fromkeys(("1", "+1", "1.0", "1.00", "true", "yes"), 1),
    **dict.fromkeys(("0", "0.0", "0.00", "-1", "-1.0", "-1.00", "false", "no"), 0),
}
_IMAGE_COLUMN = re.compile(r"^$|^im(age|g)|file|path|photo|name|(^|[ _])id$", re.IGNORECASE)
_ALIASES = {name.lower(): name for name in OCCLUDING} | {"sunglasses": "Eyeglasses", "mustache_or_beard": "Mustache"}


@dataclass(frozen=True)
class AttributeFile:
    path: Path
    attributes: list[str]
    images: list[str]
    labels: np.ndarray  # (images, attributes) int8


def read_attribute_files(paths: Sequence[Path]) -> list[AttributeFile]:
    """A folder stands for the files in it that are named for an occluding attribute, as VGGFace2's are."""
    files: list[AttributeFile] = []
    for path in paths:
        named = [file for file in sorted(path.glob("*.*")) if _attribute(file.stem) in OCCLUDING]
        files += map(_read_file, named if path.is_dir() else [path])
    if paths and not any(name in OCCLUDING for file in files for name in file.attributes):
        raise OccrayError(f"{paths[0]} has none of {', '.join(OCCLUDING)}; name the file or its columns for them.")
    return files


def match_attributes(files: list[AttributeFile], images: Sequence[str]) -> dict[str, np.ndarray]:
    """For each attribute, (images,) int8. Where two columns count as one attribute, either one's yes wins."""
    merged: dict[str, np.ndarray] = {}
    for file in files:
        labels = spread(file.path, find_images(file.path, file.images, images), file.labels, images, UNKNOWN)
        for name, column in zip(file.attributes, labels.T, strict=True):
            merged[name] = np.maximum(merged.get(name, UNKNOWN), column)
    return merged


def _read_file(path: Path) -> AttributeFile:
    rows = iter_rows(path, fits=_is_labelled)
    titles, first, body = titles_and_body(rows, _is_data)
    if len(first) < 2:
        raise OccrayError(
            f"{path} has no rows with an image first and then only labels (1, 0 or -1); mend its columns."
        )
    attributes = _columns(path, titles, first)

    images, labels = [], array("b")
    for line, (image, *cells) in body:
        values = [value for cell in cells[: len(attributes)] if (value := _VALUES.get(cell.lower())) is not None]
        if len(values) != len(attributes) or any(cells[len(attributes) :]):
            raise OccrayError(
                f"{path}, line {line}: expected an image and then {len(attributes)} labels of 1, 0 or -1, "
                f"from {attributes[0]!r} to {attributes[-1]!r}."
            )
        images.append(image)
        labels.extend(values)
    check_count(path, titles, len(images))
    return AttributeFile(path, attributes, images, np.frombuffer(labels, np.int8).reshape(len(images), -1))


def _columns(path: Path, titles: list[Row], first_row: list[str]) -> list[str]:
    """From a header, which may or may not name the images' column, or else from the file's own name."""
    for _, cells in reversed(titles):
        names = [_attribute(cell) for cell in cells]
        if set(names) & set(OCCLUDING):
            return names[1:] if _IMAGE_COLUMN.search(names[0]) else names
    if len(trimmed(first_row)) > 2:
        raise OccrayError(f"{path} has several labels a row, but no header with any of {', '.join(OCCLUDING)}.")
    return [_attribute(path.stem)]


def _is_data(cells: list[str]) -> bool:
    """Also a faulty row, which must not pass for a title."""
    labels = sum(cell.lower() in _VALUES for cell in cells[1:] if cell)
    return _is_labelled(cells) or is_image_name(cells[0]) or labels > max(2, len(cells) / 2)


def _is_labelled(cells: list[str]) -> bool:
    return len(trimmed(cells)) > 1 and all(cell.lower() in _VALUES for cell in cells[1:])


def _attribute(name: str) -> str:
    name = re.sub(r"^\d+-", "", name)  # VGGFace2 numbers its files
    return _ALIASES.get(re.sub(r"[ -]", "_", name.lower()), name)
