"""A table with a header, and a row for each image or each person: their pose, their group, or anything else."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from occray.data.images import is_image_name
from occray.data.text import Row, name_key, read_rows, trimmed
from occray.errors import OccrayError, unknown_name
from occray.evaluation.sets.pair_list import required_images

_PERSON_COLUMN = re.compile(r"(identity|person|subject)([ _]?id)?")
_NUMBER = re.compile(r"[+-]?[0-9]{1,9}([.,][0-9]{1,20})?([eE][+-]?[0-9]{1,2})?")


@dataclass(frozen=True)
class FaceTable:
    images: list[str]
    people: list[str] | None  # from a column, if there is one
    columns: dict[str, list[str]]  # a value for each image


def read_face_table(path: Path, wanted: list[str], images: list[str]) -> FaceTable:
    """Rows of images choose the faces to use. Rows of people must cover every image's folder."""
    header, body = _header_and_body(path, wanted)
    by_name = dict(zip(header, zip(*(cells for _, cells in body), strict=True), strict=True))
    listed = next((column for column in by_name.values() if is_image_name(column[0])), None)
    person_column = next((by_name[name] for name in header if _PERSON_COLUMN.fullmatch(name)), None)
    if listed is None and (rows := _rows_of_people(path, [*by_name.values()], images)):
        return FaceTable(images, None, {name: _values(by_name[name_key(name)], rows) for name in wanted})
    listed = listed or next(column for name, column in by_name.items() if name)  # pandas' index has no name
    found = required_images(path, [*listed], images, lambda row: f"{path}, line {body[row][0]}")
    if len(set(found)) < len(found):
        raise OccrayError(f"{path} lists {Counter(found).most_common(1)[0][0]!r} twice; keep one row.")
    if person_column and "" in person_column:
        raise OccrayError(f"{path}, line {body[person_column.index('')][0]}: the person is missing; fill it in.")
    rows = sorted(range(len(found)), key=found.__getitem__)  # so that sorting the table changes nothing
    people = [value_key(person_column[row]) for row in rows] if person_column else None
    return FaceTable(sorted(found), people, {name: _values(by_name[name_key(name)], rows) for name in wanted})


def value_key(value: str) -> str:
    """Equal for +30, 30 and 30.0, and in any letter case."""
    return f"{float(value.replace(',', '.')) + 0:.15g}" if _NUMBER.fullmatch(value) else name_key(value)


def _header_and_body(path: Path, wanted: list[str]) -> tuple[list[str], list[Row]]:
    def is_header(cells: list[str]) -> bool:
        return len(trimmed(cells)) > 1 and {*map(name_key, wanted)} <= {*map(name_key, cells)}

    rows = read_rows(path, fits=is_header)
    start = next((number for number, (_, cells) in enumerate(rows) if is_header(cells)), None)
    if start is None:
        top = [cells for _, cells in read_rows(path, fits=lambda cells: len(cells) > 1)[:5]]
        if not top:
            raise OccrayError(f"{path} is empty; is it the right file?")
        known = [name_key(cell) for cell in max(map(trimmed, top), key=len, default=[])]
        lacking = next((name for name in wanted if name_key(name) not in known), wanted[0])
        raise OccrayError(f"{path}: {unknown_name('column', lacking, [ascii(name)[1:-1] for name in known])}")
    header, body = [name_key(cell) for cell in trimmed(rows[start][1])], rows[start + 1 :]
    if twice := [name for name in wanted if header.count(name_key(name)) > 1]:
        raise OccrayError(f"{path} has two columns named {twice[0]!r}; rename one.")
    if not body:
        raise OccrayError(f"{path} has no rows below its header; is it the right file?")
    for line, cells in body:
        if not len(trimmed(cells)) <= len(header) <= len(cells):
            raise OccrayError(f"{path}, line {line}: it has {len(cells)} cells and the header {len(header)}; mend it.")
    return header, [(line, cells[: len(header)]) for line, cells in body]


def _rows_of_people(path: Path, columns: list[tuple[str, ...]], images: list[str]) -> list[int]:
    """Each image's row, by the column that names most of their folders; empty if none names any."""
    folders = [PurePosixPath(image).parent.name for image in images]
    keys = [*map(name_key, folders)]
    people = max(([*map(name_key, column)] for column in columns), key=lambda column: len({*column} & {*keys}))
    row_of = {person: row for row, person in enumerate(people)}
    if len(row_of) < len(people) or row_of.keys().isdisjoint(keys):
        return []
    if lacking := [folder for folder, key in zip(folders, keys, strict=True) if key not in row_of]:
        raise OccrayError(f"{path} has no row for the person {lacking[0]!r}; add one.")
    return [row_of[key] for key in keys]


def _values(column: tuple[str, ...], rows: list[int]) -> list[str]:
    keys = {value: value_key(value) for value in set(column)}
    return [keys[column[row]] for row in rows]
