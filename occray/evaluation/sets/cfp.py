"""CFP's frontal–frontal and frontal–profile protocols, with their own folds."""

import re
from collections.abc import Callable, Iterator

import numpy as np

from occray.data.files import FileTree
from occray.data.images import is_image_name
from occray.data.text import read_rows, titles_and_body, trimmed
from occray.errors import OccrayError
from occray.evaluation.sets.pair_list import required_images
from occray.evaluation.sets.pairs import Pairs, listed_pairs

_SPLIT = re.compile(r"(?:^|/)split/(f[fp])/([0-9]+)/(same|diff)\.txt$", re.IGNORECASE)


def is_cfp(names: list[str]) -> bool:
    return any(map(_SPLIT.search, names))


def read_cfp(tree: FileTree, names: list[str], protocol: str) -> tuple[Pairs, list[str]]:
    """`protocol` is "ff" or "fp". Gives the pairs, and the names of the images that their numbers stand for."""
    splits = sorted(
        (int(found[2]), found[3].lower() == "diff", name)
        for name in names
        if (found := _SPLIT.search(name)) and found[1].lower() == protocol
    )
    if not splits or [split[:2] for split in splits] != sorted({(n, diff) for n, *_ in splits for diff in (0, 1)}):
        raise OccrayError(
            f"{tree.path} needs one same.txt and one diff.txt in each Protocol/Split/{protocol.upper()}/NN; "
            "give CFP's whole folder or zip."
        )
    lists = [_image_list(tree, names, pose) for pose in protocol]
    places, sides, same, folds = [], [], [], []
    for fold, different, name in splits:
        for place, *numbers in _rows(tree, name, "two numbers", str.isdecimal):
            for number, listed in zip(numbers, lists, strict=True):
                if number.lstrip("0") not in listed:
                    raise OccrayError(f"{place}: the list of images has no number {number}; copy the protocol again.")
                sides.append(listed[number.lstrip("0")])
            places.append(place)
            same.append(not different)
            folds.append(fold)
    images = required_images(tree.path, sides, [*filter(is_image_name, names)], lambda side: places[side // 2])
    return listed_pairs(tree.path, images, same, np.array(folds))


def _image_list(tree: FileTree, names: list[str], pose: str) -> dict[str, str]:
    files = [name for name in names if re.search(rf"(^|/)(pair|image)_list_{pose}\.txt$", name, re.IGNORECASE)]
    if not files:
        raise OccrayError(f"{tree.path} has no Protocol/Pair_list_{pose.upper()}.txt; give CFP's whole folder or zip.")
    rows = _rows(tree, files[0], "a number and an image", is_image_name)
    return {number.lstrip("0"): re.sub(r"^(\.\.[/\\])+", "", image) for _, number, image in rows}


def _rows(tree: FileTree, name: str, form: str, is_second: Callable[[str], bool]) -> Iterator[tuple[str, str, str]]:
    """Where each row is, and its two cells."""

    def fits(cells: list[str]) -> bool:
        return len(trimmed(cells)) == 2 and cells[0].isdecimal() and is_second(cells[1])

    path = tree.path / name
    rows = iter(read_rows(path, fits, tree.read(name)))
    _, first, body = titles_and_body(rows, lambda cells: cells[0].isdecimal() or any(map(is_second, cells[1:2])))
    if not first:
        raise OccrayError(f"{path} has no rows of {form}; copy the protocol again.")
    for line, cells in body:
        if not fits(cells):
            raise OccrayError(f"{path}, line {line}: {' '.join(cells)[:80]!r} is not {form}.")
        yield f"{path}, line {line}", cells[0], cells[1]
