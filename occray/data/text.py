"""Tables in text files, as editors and spreadsheets save them."""

import csv
import unicodedata
from collections.abc import Callable
from pathlib import Path

from occray.errors import OccrayError

MAX_TEXT_BYTES = 256 * 2**20
SEPARATORS = "\t,;| "
_SAMPLED_LINES = 200

Row = tuple[int, list[str]]  # a line's number and its cells


def read_rows(path: Path, fits: Callable[[list[str]], object]) -> list[Row]:
    """The rows that are not empty or comments, split at the separator under which most of them fit."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise OccrayError(f"{path} is larger than {MAX_TEXT_BYTES // 2**20} MiB; is it the right file?")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise OccrayError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()[:1] not in ("", "#")]
    try:
        sample = [line for _, line in lines[:_SAMPLED_LINES]]
        separator = max(SEPARATORS, key=lambda mark: sum(bool(fits(_cells(line, mark))) for line in sample))
        return [(number, cells) for number, line in lines if any(cells := _cells(line, separator))]
    except csv.Error as error:
        raise OccrayError(f"{path} is not a table ({error}); is it the right file?") from None


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = " ".join(line.split())
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells with which a spreadsheet pads a short row."""
    return cells[: max((number for number, cell in enumerate(cells, 1) if cell), default=0)]


def name_key(name: str) -> str:
    """Equal for names that differ only in letter case, or in how accents are encoded."""
    return unicodedata.normalize("NFC", name).casefold()
