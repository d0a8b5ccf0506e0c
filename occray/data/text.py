"""Tables in text files, as editors and spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

from occray.errors import OccrayError

MAX_TEXT_BYTES = 256 * 2**20  # of a file that is read whole
MAX_LINE_LENGTH = 2**16
SEPARATORS = "\t,;| "
_SAMPLED_LINES = 200
_EMPTY_OR_COMMENT = re.compile(r"\s*($|#(?!N/A|[A-Z/0]+[!?]))")  # but not a spreadsheet's #N/A or #REF!

Row = tuple[int, list[str]]  # a line's number and its cells
Fits = Callable[[list[str]], object]


def read_rows(path: Path, fits: Fits, content: bytes | None = None) -> list[Row]:
    """All of `iter_rows`."""
    if content is None and path.stat().st_size > MAX_TEXT_BYTES:
        raise OccrayError(f"{path} is larger than {MAX_TEXT_BYTES // 2**20} MiB; is it the right file?")
    return list(iter_rows(path, fits, content))


def iter_rows(path: Path, fits: Fits, content: bytes | None = None, separators: str = SEPARATORS) -> Iterator[Row]:
    """The rows that are not empty or comments, split at the separator under which most of the first ones fit.

    For a file inside an archive, give its `content`; `path` then only names it in messages.
    """
    lines = _lines(path, content)
    sample = list(islice(lines, _SAMPLED_LINES))
    separator = _best_separator(sample, fits, separators)
    return ((number, cells) for number, line in chain(sample, lines) if any(cells := _cells(line, separator)))


def separator_of(path: Path, fits: Fits) -> str:
    """The one at which `iter_rows` splits. A space stands for any run of white space."""
    return _best_separator(list(islice(_lines(path, None), _SAMPLED_LINES)), fits, SEPARATORS)


def titles_and_body(rows: Iterator[Row], begins_body: Fits) -> tuple[list[Row], list[str], Iterator[Row]]:
    """The rows above the data, the data's first row, which is empty if there is none, and all the data's rows."""
    titles: list[Row] = []
    for line, cells in islice(rows, _SAMPLED_LINES):
        if begins_body(cells):
            return titles, cells, chain([(line, cells)], rows)
        titles.append((line, trimmed(cells)))
    return titles, [], iter(())


def check_count(path: Path, titles: list[Row], rows: int) -> None:
    """CelebA's files begin with their number of rows, which tells a whole file from a cut one."""
    for line, cells in titles:
        if len(cells) == 1 and cells[0].isdecimal() and cells[0].lstrip("0") != str(rows):
            raise OccrayError(f"{path}, line {line}: it counts {cells[0]} rows but has {rows}; mend the count.")


def trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells with which a spreadsheet pads a short row."""
    while cells and not cells[-1]:
        cells = cells[:-1]
    return cells


def name_key(name: str) -> str:
    """Equal for names that differ only in letter case, or in how accents are encoded."""
    return unicodedata.normalize("NFC", name).casefold()


def _lines(path: Path, content: bytes | None) -> Iterator[tuple[int, str]]:
    try:
        with io.TextIOWrapper(path.open("rb") if content is None else io.BytesIO(content), "utf-8-sig") as text:
            for number, line in enumerate(iter(partial(text.readline, MAX_LINE_LENGTH), ""), 1):
                if len(line) == MAX_LINE_LENGTH or "\0" in line:
                    raise OccrayError(f"{path}, line {number}: this is not a row of a table; save it as UTF-8 text.")
                if not _EMPTY_OR_COMMENT.match(line):
                    yield number, line.removesuffix("\n")
    except UnicodeDecodeError:
        raise OccrayError(f"{path} is not UTF-8 text; save it as UTF-8.") from None


def _best_separator(sample: list[tuple[int, str]], fits: Fits, separators: str) -> str:
    return max(separators, key=lambda mark: sum(bool(fits(_cells(line, mark))) for _, line in sample))


def _cells(line: str, separator: str) -> list[str]:
    if '"' not in line:  # several times faster
        return line.split() if separator == " " else [cell.strip() for cell in line.split(separator)]
    if separator == " ":
        line = " ".join(line.split())
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
