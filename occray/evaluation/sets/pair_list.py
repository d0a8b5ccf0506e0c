"""Pair lists: LFW's `name i j` and `name1 i name2 j`, or `path1 path2 0|1`."""

import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from occray.data.images import is_image_name
from occray.data.names import ABSENT, find_images
from occray.data.text import Row, name_key, read_rows, titles_and_body, trimmed
from occray.errors import OccrayError
from occray.evaluation.metrics import contiguous_folds
from occray.evaluation.sets.pairs import Pairs, listed_pairs

_NUMBER = re.compile(r"([0-9]{1,9})(\.0+)?")  # a column with gaps comes out of pandas as 4.0
_FORMS = "'name i j', 'name1 i name2 j' or 'path1 path2 0|1'"
_LABELS = {
    **dict.fromkeys(("1", "1.0", "true", "yes", "same"), True),
    **dict.fromkeys(("0", "0.0", "-1", "false", "no", "diff", "different"), False),
}


class _Pair(NamedTuple):
    left: str
    right: str
    same: bool
    fold: int | None = None


def read_pair_list(path: Path, images: list[str]) -> tuple[Pairs, list[str]]:
    """The pairs, and the names of the images that their face numbers stand for."""
    folders = {name_key(PurePosixPath(image).parent.name) for image in images} - {""}
    titles, _, body = titles_and_body(
        iter(read_rows(path, fits=_pair)),
        lambda cells: _pair(cells) or is_image_name(cells[0]) or name_key(cells[0]) in folders,
    )
    lines, pairs = [], []
    for line, cells in body:
        if not (pair := _pair(cells)):
            raise OccrayError(f"{path}, line {line}: {' '.join(trimmed(cells))[:80]!r} is not {_FORMS}.")
        lines.append(line)
        pairs.append(pair)
    if not pairs:
        raise OccrayError(f"{path} has no line of {_FORMS}; mend its columns.")
    sides = [side for pair in pairs for side in (pair.left, pair.right)]
    found = required_images(path, sides, images, lambda side: f"{path}, line {lines[side // 2]}")
    return listed_pairs(path, found, [pair.same for pair in pairs], _folds(path, titles, pairs))


def required_images(file: Path, listed: list[str], images: list[str], where: Callable[[int], str]) -> list[str]:
    """The image that each listed name means. None may be missing."""
    found = find_images(file, listed, images)
    if missing := np.flatnonzero(found == ABSENT).tolist():
        others = len({listed[number] for number in missing}) - 1
        more = f" (and {others:,} more)" if others else ""
        raise OccrayError(f"{where(missing[0])}: there is no image {listed[missing[0]][:200]!r}{more}; check --images.")
    return [images[number] for number in found]


def _pair(cells: list[str]) -> _Pair | None:
    match trimmed(cells):
        case [left, right, label, *fold] if _is_path(left) and _is_path(right) and label.lower() in _LABELS:
            if not fold or (len(fold) == 1 and _number(fold[0]) is not None):
                return _Pair(left, right, _LABELS[label.lower()], *map(_number, fold))
        case [person, first, second]:
            return _pair([person, first, person, second])
        case [person, first, other, second] if person and other and None not in (_number(first), _number(second)):
            left, right = f"{person}/{person}_{_number(first):04}", f"{other}/{other}_{_number(second):04}"
            return _Pair(left, right, name_key(person) == name_key(other))
    return None


def _is_path(cell: str) -> bool:
    return is_image_name(cell) or "/" in cell


def _number(cell: str) -> int | None:
    return int(match[1]) if (match := _NUMBER.fullmatch(cell)) else None


def _folds(path: Path, titles: list[Row], pairs: list[_Pair]) -> np.ndarray | None:
    """Among the titles may stand `folds matches-in-each`, or one count. It tells a whole list from a cut one."""
    for line, cells in titles:
        counts = [number for number in map(_number, " ".join(cells).split()) if number is not None]
        if len(counts) != len(" ".join(cells).split()) or len(counts) > 2:
            continue
        if len(pairs) not in ((2 * counts[0] * counts[1],) if len(counts) == 2 else (counts[0], 2 * counts[0])):
            raise OccrayError(
                f"{path}, line {line}: the header {' '.join(cells)!r} does not fit the {len(pairs)} pairs below it; "
                "complete the list, or remove the header."
            )
        if len(counts) == 2:
            return contiguous_folds(len(pairs), counts[0])
    folds = [pair.fold for pair in pairs if pair.fold is not None]
    if 0 < len(folds) < len(pairs):
        raise OccrayError(f"{path} gives a fold for only some of its pairs; give one for each, or for none.")
    return np.array(folds) if folds else None
