"""The lists of IJB-B and IJB-C, as InsightFace ships them in meta/."""

import re
from dataclasses import dataclass
from itertools import chain, dropwhile
from pathlib import Path

import numpy as np

from occray.data.images import is_image_name
from occray.errors import OccrayError

MAX_LIST_BYTES = 2 * 2**30
_FACES, _LANDMARKS, _PAIRS = "_face_tid_mid.txt", "_name_5pts_score.txt", "_template_pair_label.txt"
_GALLERIES, _PROBES = r"_1n_gallery_[gs][12]\.csv", "_1n_probe_mixed.csv"
_CELL = re.compile(r'[^\s,;|"]+')

Subjects = tuple[np.ndarray, np.ndarray]  # templates, and the person in each


@dataclass(frozen=True)
class IjbLists:
    """Templates are numbered from 0, without gaps."""

    names: list[str]  # of the faces, in loose_crop/
    landmarks: np.ndarray  # (faces, 5, 2)
    detector_score: np.ndarray
    template: np.ndarray
    medium: np.ndarray
    pairs: tuple[np.ndarray, np.ndarray, np.ndarray] | None  # left template, right template, same
    galleries: list[Subjects]
    probes: Subjects | None


def is_ijb(folder: Path) -> bool:
    return bool(_files(folder, _FACES))


def read_ijb(folder: Path) -> IjbLists:
    faces_file, landmarks_file = _file(folder, _FACES), _file(folder, _LANDMARKS)
    faces = _read(faces_file, [("name", "O"), ("template", "i8"), ("medium", "i8")])
    marks = _read(landmarks_file, [("name", "O"), ("points", "f4", (5, 2)), ("score", "f4")])
    if not np.array_equal(faces["name"], marks["name"]):
        row_of = {name.lower(): row for row, name in enumerate(marks["name"])}
        if lacking := next((name for name in faces["name"] if name.lower() not in row_of), None):
            raise OccrayError(f"{landmarks_file} has no row for {lacking!r}; complete it.")
        marks = marks[[row_of[name.lower()] for name in faces["name"]]]
    if len(flat := marks["name"][~(np.ptp(marks["points"], axis=1).max(axis=1) > 0.1)]):
        raise OccrayError(f"{landmarks_file}: the landmarks of {flat[0]!r} are not five points; mend them.")
    known, template = np.unique(faces["template"], return_inverse=True)

    def numbered(templates: np.ndarray, file: Path) -> np.ndarray:
        numbers = np.searchsorted(known, templates).clip(max=len(known) - 1).astype(np.int32)
        if len(unknown := templates[known[numbers] != templates]):
            raise OccrayError(f"{file} names the template {unknown[0]}, which has no face in {faces_file.name}.")
        return numbers

    def subjects(file: Path) -> Subjects:
        rows = np.unique(_read(file, [("template", "i8"), ("subject", "i8")], more_columns=True))
        if len(twice := rows["template"][1:][np.diff(rows["template"]) == 0]):
            raise OccrayError(f"{file} gives the template {twice[0]} to two subjects; keep one.")
        return numbered(rows["template"], file), rows["subject"]

    pairs = probes = None
    if _files(folder, _PAIRS):
        rows = _read(file := _file(folder, _PAIRS), [("left", "i4"), ("right", "i4"), ("label", "i1")])
        if (rows["label"].min(), rows["label"].max()) != (0, 1):
            raise OccrayError(f"{file} needs both labels, 0 and 1, and no others.")
        pairs = numbered(rows["left"], file), numbered(rows["right"], file), rows["label"] == 1
    galleries = {file: subjects(file) for file in _files(folder, _GALLERIES)}
    if galleries or not pairs or _files(folder, _PROBES):
        if len(galleries) != 2:
            raise OccrayError(f"{folder / 'meta'} needs *{_PAIRS}, or both *_1N_gallery_*.csv with their probes.")
        probes = subjects(_file(folder, _PROBES))
        for file, (_, people) in galleries.items():
            if not np.isin(probes[1], people).any():
                raise OccrayError(f"{file} has none of the probes' subjects; is it the right file?")
    medium = np.unique(faces["medium"], return_inverse=True)[1]
    names = faces["name"].tolist()
    return IjbLists(names, marks["points"], marks["score"], template, medium, pairs, [*galleries.values()], probes)


def _files(folder: Path, ending: str) -> list[Path]:
    return [file for file in sorted(folder.glob("meta/[!.]*")) if re.search(f"{ending}$", file.name.lower())]


def _file(folder: Path, ending: str) -> Path:
    if len(found := _files(folder, ending)) != 1:
        raise OccrayError(f"{folder} needs one meta/*{ending}, and has {len(found)}; give IJB's unpacked folder.")
    return found[0]


def _read(path: Path, columns: list[tuple], more_columns: bool = False) -> np.ndarray:
    """By NumPy's parser, because a list has up to 16 million rows. Titles and a header may stand above them."""
    if path.stat().st_size > MAX_LIST_BYTES:
        raise OccrayError(f"{path} is larger than {MAX_LIST_BYTES // 2**30} GiB; is it the right file?")
    try:
        with path.open(encoding="utf-8-sig") as file:
            rows = dropwhile(_is_title, file)
            if not (first := next(rows, "")):
                raise OccrayError(f"{path} has no rows; is it the right file?")
            separator = next((mark for mark in ",;|" if mark in first), None)
            filled = filter(None, (row.rstrip(",;| \t\n") for row in chain([first], rows)))
            used = range(len(columns)) if more_columns else None
            return np.loadtxt(filled, columns, delimiter=separator, quotechar='"', usecols=used, ndmin=1)
    except UnicodeDecodeError:
        raise OccrayError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except ValueError as error:
        cause, names = str(error).partition(";")[0][:200].rstrip("."), ", ".join(name for name, *_ in columns)
        raise OccrayError(f"{path} has a row that is not {names} ({cause}); mend it.") from None


def _is_title(line: str) -> bool:
    """By two cells, so that a first row with one spoilt cell is not passed over."""
    return not any(cell.removesuffix(".0").isdecimal() or is_image_name(cell) for cell in _CELL.findall(line)[:2])
