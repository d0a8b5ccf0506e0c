"""Sources of any size for `bench prepare`, from a few faces."""

import struct
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from occray.atomic import published
from occray.data.sources.recordio import MAGIC

FACES_PER_IDENTITY = 20

Faces = Iterator[tuple[int, bytes]]  # each one's number and bytes


def make_source(path: Path, kind: str, faces: list[bytes], count: int) -> None:
    """A number after each image's end makes it a file of its own."""
    with published(path) as draft:
        KINDS[kind](draft, ((number, b"%b%d" % (faces[number % len(faces)], number)) for number in range(count)))


def _name(number: int) -> str:
    return f"train/{number // FACES_PER_IDENTITY:07}/{number % FACES_PER_IDENTITY:03}.jpg"


def _write_folder(path: Path, faces: Faces) -> None:
    for number, face in faces:
        if number % FACES_PER_IDENTITY == 0:
            (path / _name(number)).parent.mkdir(parents=True)
        (path / _name(number)).write_bytes(face)


def _write_zip(path: Path, faces: Faces) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for number, face in faces:
            archive.writestr(_name(number), face)


def _write_recordio(path: Path, faces: Faces) -> None:
    path.mkdir()
    with (path / "train.rec").open("wb") as records, (path / "train.idx").open("w") as index:
        for number, face in faces:
            index.write(f"{number}\t{records.tell()}\n")
            header = struct.pack("<4sIIf16x", MAGIC, 24 + len(face), 0, number // FACES_PER_IDENTITY)
            records.write(header + face + bytes(-len(face) % 4))


KINDS: dict[str, Callable[[Path, Faces], None]] = {
    "zip": _write_zip,
    "folder": _write_folder,
    "recordio": _write_recordio,
}
