"""metrics.jsonl: a line of JSON for each record."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from occray.storage.location import Location

SCORE = "validation/score"

Records = list[dict[str, Any]]


class RecordFollower:
    """Each call gives the records that are new, also after a restart has cut the file back."""

    def __init__(self, file: Location) -> None:
        self._file, self._step = file, 0
        self._line, self._offset = b"", 0  # the last whole line read, and where it began

    def __call__(self) -> Records:
        with suppress(OSError):  # not there yet, or out of reach for now
            content = self._from_last_line()
            if lines := content.split(b"\n")[:-1]:
                self._line, self._offset = lines[-1], self._offset + sum(len(line) + 1 for line in lines[:-1])
                if records := [record for record in parse_records(content) if record["step"] > self._step]:
                    self._step = records[-1]["step"]
                    return records
        return []

    def _from_last_line(self) -> bytes:
        with suppress(OSError):  # S3 refuses an offset past the end
            if (content := self._file.read(self._offset)).startswith(self._line):
                return content
        self._line, self._offset = b"", 0
        return self._file.read()


def parse_records(content: bytes) -> Records:
    """A crash may have torn a line."""
    records = []
    for line in content.split(b"\n")[:-1]:
        with suppress(ValueError):
            records.append(json.loads(line))
    return records


def format_records(records: Iterable[dict[str, Any]]) -> bytes:
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def scores_by_step(records: Records) -> dict[int, float]:
    return {record["step"]: record[SCORE] for record in records if SCORE in record}
