"""Parquet files with a column of encoded images and one of labels, as Hugging Face and Spark write them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from occray.data.sources.base import Record, Source, file_signature, identity_column, identity_name
from occray.errors import OccrayError

MAGIC = b"PAR1"
_PART_BYTES = 256 * 2**20
_BATCH_ROWS = 64


@dataclass(frozen=True)
class _File:
    path: Path
    image: str
    label: str
    class_names: dict[int, str]
    group_bounds: np.ndarray  # (row groups + 1,) rows of the source


class ParquetFiles(Source):
    """The files are shards of one set, so a label means the same in all."""

    def __init__(self, paths: list[Path]) -> None:
        self.path, self.signature = paths[0], file_signature(paths)
        self.size, self._files = 0, []
        self.content_bytes = sum(path.stat().st_size for path in paths)
        for path in paths:
            with _opened(path, "its footer") as parquet:
                groups = [parquet.metadata.row_group(number) for number in range(parquet.num_row_groups)]
                bounds = self.size + np.cumsum([0, *(group.num_rows for group in groups)])
                if bounds[-1] - self.size != parquet.metadata.num_rows or (np.diff(bounds) < 0).any():
                    raise pa.ArrowInvalid("its counts of rows disagree")
                image, label = _columns(path, parquet.schema_arrow)
                self._files.append(_File(path, image, label, _class_names(parquet.schema_arrow, label), bounds))
            self.size = int(bounds[-1])
            for group in groups:  # a range is reached by reading its row group from the start
                rows = group.num_rows * _PART_BYTES // max(_PART_BYTES, group.total_byte_size)
                self.least_part = max(self.least_part, rows)

    def records(self, rows: range) -> Iterator[Record]:
        for file in self._files:
            bounds = file.group_bounds
            for group in np.flatnonzero((bounds[:-1] < rows.stop) & (bounds[1:] > rows.start)).tolist():
                with _opened(file.path, f"row group {group}") as parquet:
                    first = int(bounds[group])
                    for batch in parquet.iter_batches(_BATCH_ROWS, [group], [file.image, file.label], False):
                        wanted = batch[max(0, rows.start - first) : rows.stop - first]
                        yield from _records(file, wanted, max(first, rows.start))
                        if (first := first + len(batch)) >= rows.stop:
                            return
                    if first != bounds[group + 1]:
                        raise pa.ArrowInvalid("rows are missing")


def _records(file: _File, batch: pa.RecordBatch, first: int) -> Iterator[Record]:
    for row, image, label in zip(count(first), batch[file.image].to_pylist(), batch[file.label].to_pylist()):
        content, path = (image["bytes"], image.get("path")) if isinstance(image, dict) else (image, None)
        path = str(path or f"{file.path.name}#{row - file.group_bounds[0]}")
        fault = "the row holds no image" if content is None else ""
        yield Record(row, path, file.class_names.get(label) or identity_name(label), content or b"", fault)


@contextmanager
def _opened(path: Path, where: str) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True) as parquet:
            yield parquet
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise OccrayError(f"{path} is damaged in {where} ({str(error)!r:.100}); download or copy it again.") from None


def _columns(path: Path, schema: pa.Schema) -> tuple[str, str]:
    images = [field.name for field in schema if _holds_bytes(field.type)]
    images = [name for name in images if name.lower() == "image"] or images
    others = [field.name for field in schema if not pa.types.is_nested(field.type) and not _holds_bytes(field.type)]
    label = identity_column(path, others)
    if len(images) != 1 or label is None:
        raise OccrayError(
            f"{path} has the columns {schema.names!r:.200}; it needs one of encoded images, named 'image' if there "
            "are several, and one named 'identity' or 'label'."
        )
    return images[0], others[label]


def _holds_bytes(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return any(field.name == "bytes" and _holds_bytes(field.type) for field in kind)
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view())


def _class_names(schema: pa.Schema, label: str) -> dict[int, str]:
    """Hugging Face stores a label as a number, and the names in the schema."""
    with suppress(KeyError, TypeError, ValueError):
        names = json.loads(schema.metadata[b"huggingface"])["info"]["features"][label]["names"]
        if len(set(names)) == len(names):  # namesakes must not become one identity
            return dict(enumerate(map(str, names)))
    return {}
