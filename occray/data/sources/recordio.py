"""InsightFace's RecordIO, in the classic layout and the flat one, without MXNet."""

import struct
from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from occray.data.files import MAX_FILE_BYTES
from occray.data.sources.base import Record, Source, file_signature, identity_name, signature_of
from occray.data.text import iter_rows, titles_and_body, trimmed
from occray.errors import OccrayError

MAGIC = struct.pack("<I", 0xCED7230A)
_FRAME = struct.Struct("<4sI")  # the magic number; 3 bits for the kind of part and 29 for its length
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)
_HEADER = struct.Struct("<If16x")  # how many labels follow, and the label if none do
_EXACT_LABELS = 2**24  # as float32


class RecordFile(Source):
    def __init__(self, path: Path) -> None:
        self.path, self._index = path, path.with_suffix(".idx")
        self.content_bytes = length = path.stat().st_size
        self._keys, starts = self._read_index(length) if self._index.is_file() else self._scan(length)
        self._bounds, self.size = np.append(starts, length), len(starts)
        self.signature = signature_of(file_signature([path]), self._keys.data, self._bounds.data)

    def records(self, rows: range) -> Iterator[Record]:
        bounds, keys = self._bounds[rows.start : rows.stop + 1].tolist(), self._keys[rows.start : rows.stop].tolist()
        name = self.path.name
        with self.path.open("rb", buffering=2**20) as file:
            file.seek(bounds[0])
            for row, key, start, end in zip(rows, keys, bounds, bounds[1:], strict=False):
                payload = self._payload(file.read(min(end - start, MAX_FILE_BYTES)), start, end)
                labels, label = _HEADER.unpack_from(payload.ljust(_HEADER.size))
                if len(payload) < (image_at := _HEADER.size + 4 * labels):
                    raise self._damaged(start, "a record shorter than its header")
                if len(payload) == image_at:  # the classic layout's tables of identities
                    continue
                if labels:
                    (label,) = struct.unpack_from("<f", payload, _HEADER.size)
                if not (label.is_integer() and -1 <= label <= _EXACT_LABELS):
                    raise self._damaged(start, f"the label {label}, which is no identity's exact number")
                yield Record(row, f"{name}#{key}", identity_name(int(label)), payload[image_at:])

    def _payload(self, frames: bytes, start: int, end: int) -> bytes:
        """The writer splits a payload where it holds the magic number, and drops that."""
        parts: list[bytes] = []
        at, kind = 0, _FIRST
        while kind in (_FIRST, _MIDDLE):
            magic, word = _FRAME.unpack(frames[at : at + _FRAME.size].ljust(_FRAME.size))
            kind, length = divmod(word, 2**29)
            if magic != MAGIC or kind not in ((_MIDDLE, _LAST) if parts else (_WHOLE, _FIRST)):
                raise self._damaged(start + at, "no record begins here")
            parts.append(frames[at + _FRAME.size : at + _FRAME.size + length])
            at += _frame_bytes(length)
        if at > len(frames):
            raise self._damaged(start, "a record that is cut short")
        if start + at < end:
            raise self._damaged(start + at, f"bytes that {self._index.name} does not list")
        return MAGIC.join(parts)

    def _scan(self, length: int) -> tuple[np.ndarray, np.ndarray]:
        starts, at = array("q"), 0
        with self.path.open("rb") as file:
            while at < length or not starts:
                file.seek(at)
                magic, word = _FRAME.unpack(file.read(_FRAME.size).ljust(_FRAME.size))
                kind, size = divmod(word, 2**29)
                if magic != MAGIC or at + _frame_bytes(size) > length:
                    raise self._damaged(at, "no whole record begins here")
                if kind in (_WHOLE, _FIRST) or not starts:
                    starts.append(at)
                at += _frame_bytes(size)
        return np.arange(len(starts)), np.frombuffer(starts, np.int64)

    def _read_index(self, length: int) -> tuple[np.ndarray, np.ndarray]:
        """Keys and offsets, in the order of the file."""
        numbers = array("q")
        for line, cells in titles_and_body(iter_rows(self._index, _is_indexed), _is_indexed)[2]:
            if not _is_indexed(cells):
                raise OccrayError(f"{self._index}, line {line}: expected a key and an offset; mend or remove the file.")
            numbers.extend((int(cells[0]), int(cells[1])))
        keys, starts = np.frombuffer(numbers, np.int64).reshape(-1, 2).T
        starts, order = np.unique(starts, return_index=True)
        if not len(starts) or starts[0]:
            raise self._damaged(0, f"bytes that {self._index.name} does not list")
        if starts[-1] >= length:
            raise self._damaged(length, f"it ends here, but {self._index.name} goes on to byte {starts[-1]:,}")
        return keys[order], starts

    def _damaged(self, offset: int, fault: str) -> OccrayError:
        otherwise = f", or remove {self._index.name} if that is at fault" if self._index.is_file() else ""
        return OccrayError(f"{self.path} is damaged at byte {offset:,} ({fault}); copy it again{otherwise}.")


def _frame_bytes(length: int) -> int:
    return _FRAME.size + -(-length // 4) * 4


def _is_indexed(cells: list[str]) -> bool:
    return len(trimmed(cells)) == 2 and all(cell.isdecimal() and len(cell) < 19 for cell in cells[:2])
