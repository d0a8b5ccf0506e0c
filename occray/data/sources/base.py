"""What every kind of source offers."""

import hashlib
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from occray.errors import OccrayError

# A column of the first kind that has any holds the identity.
_IDENTITY_COLUMNS = [
    re.compile(r"(identity|person|subject|celeb)([ _]?id)?", re.IGNORECASE),
    re.compile(r"((identity|person|subject|celeb)[ _]?)?name|(label|class)(s|[ _]?(id|name))?", re.IGNORECASE),
    re.compile(r"id", re.IGNORECASE),
]
_WHOLE_NUMBER = re.compile(r"([0-9]+)\.0+")
_NO_IDENTITY = {"nan", "NaN", "NA", "N/A", "#N/A", "#REF!", "#VALUE!", "#NAME?", "NULL", "None", "-1", "-1.0"}
_ROWS_AT_ONCE = 4096


class Record(NamedTuple):
    row: int  # of its source
    path: str
    identity: str
    content: bytes
    fault: str = ""  # why it is unusable


class Source(ABC):
    """Numbered records, of which any process can read any range. It reaches Ray's workers through shared memory."""

    path: Path
    size: int  # records
    content_bytes: int  # of all records, roughly
    signature: str  # changes with the content
    has_paths = False  # whether its records are files, whose names are known without reading them
    other_files = 0  # passed over
    least_part = 1  # records, below which a range costs too much to reach

    @abstractmethod
    def records(self, rows: range) -> Iterator[Record]:
        """In any order, and without those that are not meant to hold an image."""

    def paths(self) -> list[str]:
        """Of all records, if it `has_paths`."""
        return []

    def identities(self) -> set[str]:
        rows, step = range(self.size), max(self.least_part, _ROWS_AT_ONCE)
        return {record.identity for first in rows[::step] for record in self.records(rows[first : first + step])}


def signature_of(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(ascii(part).encode() if isinstance(part, str | list | tuple) else part)  # type: ignore[arg-type]
    return digest.hexdigest()


def file_signature(files: list[Path]) -> str:
    return signature_of([(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)])


def identity_column(file: Path, names: list[str]) -> int | None:
    for pattern in _IDENTITY_COLUMNS:
        match [number for number, name in enumerate(names) if pattern.fullmatch(name)]:
            case [column]:
                return column
            case [first, second, *_]:
                raise OccrayError(
                    f"{file} has the columns {names[first]!r} and {names[second]!r}, and either could be the "
                    "identity; name the right one 'identity'."
                )
    return None


def identity_name(value: object) -> str:
    """One spelling for names that look the same, and empty for none. Given gaps, pandas writes 4.0 and nan."""
    name = "" if value is None else unicodedata.normalize("NFC", " ".join(str(value).split()))
    if name in _NO_IDENTITY:
        return ""
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(name)) else name
