"""LFW-style pair lists: `name i j` is a match, and `name1 i name2 j` a mismatch."""

import re
from collections import defaultdict
from pathlib import Path, PurePosixPath

import numpy as np

from occray.data.images import is_image_name
from occray.data.text import Row, name_key, read_rows, trimmed
from occray.errors import OccrayError
from occray.evaluation.verification import Pairs

Photo = tuple[str, int]  # a person's name and the photo's number
_NUMBER = re.compile(r"([0-9]{1,9})(\.0+)?")  # a column with gaps comes out of pandas as 4.0


def read_pair_list(path: Path, image_names: list[str]) -> tuple[Pairs, list[str]]:
    """The pairs, and the names of the images that their face numbers stand for."""
    photos = _Photos(image_names)
    rows = [(line, trimmed(cells)) for line, cells in read_rows(path, fits=lambda cells: _pair(trimmed(cells)))]
    start = next((index for index, (_, cells) in enumerate(rows) if _pair(cells) or photos.has(cells[0])), len(rows))

    names, same = [], []
    for line, cells in rows[start:]:
        if not (pair := _pair(cells)):
            raise OccrayError(f"{path}, line {line}: {' '.join(cells)[:80]!r} is not 'name i j' or 'name1 i name2 j'.")
        names += [photos.find(photo, f"{path}, line {line}") for photo in pair]
        same.append(_same_folder(*names[-2:]))
    if len(set(same)) < 2:
        raise OccrayError(f"{path} needs both matches ('name i j') and mismatches ('name1 i name2 j').")
    used, faces = np.unique(names, return_inverse=True)
    return Pairs(faces.reshape(-1, 2), np.array(same), _folds(path, rows[:start], len(same))), used.tolist()


def _pair(cells: list[str]) -> tuple[Photo, Photo] | None:
    if len(cells) == 3:
        cells = [*cells[:2], cells[0], cells[2]]
    if len(cells) != 4 or (first := _number(cells[1])) is None or (second := _number(cells[3])) is None:
        return None
    return (cells[0], first), (cells[2], second)


def _number(cell: str) -> int | None:
    return int(match[1]) if (match := _NUMBER.fullmatch(cell)) else None


def _folds(path: Path, preamble: list[Row], pairs: int) -> int:
    """Among the titles may stand `folds matches-in-each`, or one count. It tells a whole list from a cut one."""
    for line, cells in preamble:
        counts = [number for number in map(_number, " ".join(cells).split()) if number is not None]
        if len(counts) != len(" ".join(cells).split()) or len(counts) > 2:
            continue
        if pairs not in ((2 * counts[0] * counts[1],) if len(counts) == 2 else (counts[0], 2 * counts[0])):
            raise OccrayError(
                f"{path}, line {line}: the header {' '.join(cells)!r} does not fit the {pairs} pairs below it; "
                "complete the list, or remove the header."
            )
        if len(counts) == 2 and counts[0] > 1:
            return counts[0]
    return min(10, pairs)


def _same_folder(first: str, second: str) -> bool:
    return PurePosixPath(first).parent == PurePosixPath(second).parent


class _Photos:
    """Finds name/name_0001.<ext> under any wrapper folders and in any letter case."""

    def __init__(self, image_names: list[str]) -> None:
        self._files: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for name in filter(is_image_name, image_names):
            file = PurePosixPath(name)
            self._files[name_key(file.parent.name)][name_key(file.stem)].append(name)

    def has(self, person: str) -> bool:
        return bool(person) and name_key(person) in self._files

    def find(self, photo: Photo, where: str) -> str:
        person, number = photo
        stem = f"{person}_{number:04}"
        files = self._files[name_key(person)][name_key(stem)]
        files = [file for file in files if PurePosixPath(file).stem == stem] or files
        if not files:
            raise OccrayError(f"{where}: there is no image {f'{person}/{stem}.*'!r}; check --images.")
        if len(files) > 1:
            raise OccrayError(f"{where}: both {files[0]!r} and {files[1]!r} fit; give --images with one of them.")
        return files[0]
