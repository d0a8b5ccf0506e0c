"""CelebA's table of attributes and VGGFace2's file for each attribute, matched to a source's images."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from occray.data.attributes import OCCLUDING, UNKNOWN
from occray.data.images import is_image_name
from occray.data.text import Row, name_key, read_rows, trimmed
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


def match_attributes(files: list[AttributeFile], images: list[str]) -> dict[str, np.ndarray]:
    """For each attribute, (images,) int8. Where two columns count as one attribute, either one's yes wins."""
    rows_of = defaultdict(list)
    for row, image in enumerate(images if files else []):
        for key in set(_keys(image)):
            rows_of[key].append(row)

    merged: dict[str, np.ndarray] = {}
    for file in files:
        found = [_rows(file, image, rows_of, images) for image in file.images]
        rows, listed = [row for each in found for row in each], [n for n, each in enumerate(found) for _ in each]
        if not rows:
            raise OccrayError(f"{file.path} names none of the images: it has {file.images[0]!r}, they {images[0]!r}.")
        labels = np.full((len(images), len(file.attributes)), UNKNOWN, np.int8)
        labels[rows] = file.labels[listed]
        if len(clashes := np.flatnonzero((labels[rows] != file.labels[listed]).any(axis=1))):
            raise OccrayError(f"{file.path} labels {images[rows[clashes[0]]]!r} twice, differently; keep one row.")
        for name, column in zip(file.attributes, labels.T, strict=True):
            merged[name] = np.maximum(merged.get(name, UNKNOWN), column)
    return merged


def _rows(file: AttributeFile, image: str, rows_of: dict[str, list[int]], images: list[str]) -> list[int]:
    rows = rows_of.get(_keys(image)[0], [])
    if len({_keys(images[row])[0] for row in rows}) > 1:
        raise OccrayError(
            f"{file.path}: {image!r} could be {images[rows[0]]!r} or {images[rows[-1]]!r}; write it as identity/image."
        )
    return rows


def _keys(image: str) -> tuple[str, str]:
    """An image goes by identity/stem, or by its stem alone."""
    *folders, name = name_key(image).replace("\\", "/").removeprefix("./").split("/")
    stem = name.rpartition(".")[0] if is_image_name(name) else name
    return "/".join([*folders[-1:], stem]), stem


def _read_file(path: Path) -> AttributeFile:
    rows = read_rows(path, fits=_is_labelled)
    start = next((n for n, (_, cells) in enumerate(rows) if _is_labelled(cells) or is_image_name(cells[0])), None)
    if start is None:
        raise OccrayError(
            f"{path} has no rows with an image first and then only labels (1, 0 or -1); mend its columns."
        )
    preamble, body = [(line, trimmed(cells)) for line, cells in rows[:start]], rows[start:]
    attributes = _columns(path, preamble, first_row=body[0][1])

    labels = np.empty((len(body), len(attributes)), np.int8)
    for row, (line, (_, *cells)) in zip(labels, body, strict=True):
        values = [_VALUES[cell.lower()] for cell in cells[: len(attributes)] if cell.lower() in _VALUES]
        if len(values) != len(attributes) or any(cells[len(attributes) :]):
            raise OccrayError(
                f"{path}, line {line}: expected an image and then {len(attributes)} labels of 1, 0 or -1, "
                f"from {attributes[0]!r} to {attributes[-1]!r}."
            )
        row[:] = values
    for line, cells in preamble:
        if len(cells) == 1 and cells[0].isdecimal() and int(cells[0]) != len(body):
            raise OccrayError(f"{path}, line {line}: it counts {cells[0]} rows but has {len(body)}; mend the count.")
    return AttributeFile(path, attributes, [cells[0] for _, cells in body], labels)


def _columns(path: Path, preamble: list[Row], first_row: list[str]) -> list[str]:
    """From a header, which may or may not name the images' column, or else from the file's own name."""
    for _, cells in reversed(preamble):
        names = [_attribute(cell) for cell in cells]
        if set(names) & set(OCCLUDING):
            return names[1:] if _IMAGE_COLUMN.search(names[0]) else names
    if len(trimmed(first_row)) > 2:
        raise OccrayError(f"{path} has several labels a row, but no header with any of {', '.join(OCCLUDING)}.")
    return [_attribute(path.stem)]


def _is_labelled(cells: list[str]) -> bool:
    return len(trimmed(cells)) > 1 and all(cell.lower() in _VALUES for cell in cells[1:])


def _attribute(name: str) -> str:
    name = re.sub(r"^\d+-", "", name)  # VGGFace2 numbers its files
    return _ALIASES.get(re.sub(r"[ -]", "_", name.lower()), name)
