"""The unit of preparing: a range of one source, checked, aligned and written as a shard and a table of outcomes.

A part's files are named for everything that decides their content, so those that exist need not be made again.
"""

import hashlib
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from occray.atomic import published
from occray.data.files import UnreadableImageError
from occray.data.images import storable
from occray.data.photos import Aligner
from occray.data.sources.base import Record, Source, signature_of
from occray.data.store import write_table

PART_CROPS, PART_PHOTOS, PART_BYTES = 4096, 128, 32 * 2**20
MOST_PARTS = 512  # beyond which parts grow, because a reader keeps each shard open
FACES, OUTCOMES = "faces.arrow", "outcomes.arrow"


class Part(NamedTuple):
    prefix: str  # of its source
    rows: range


class Outcome(NamedTuple):
    row: int
    path: str
    identity: str
    reason: str  # empty unless it is rejected
    face: bytes = b""
    side: int = 0


@dataclass(frozen=True)
class Preparation:
    sources: dict[str, Source]  # by prefix
    aligner: Aligner = field(default_factory=lambda: Aligner(detect=False))
    landmarks: dict[str, np.ndarray] = field(default_factory=dict)  # by prefix, (records, 5, 2), NaN where unknown
    excluded: frozenset[str] = frozenset()

    @cached_property
    def signature(self) -> str:
        sources = [(prefix, source.signature) for prefix, source in self.sources.items()]
        landmarks = (points.data for points in self.landmarks.values())
        return signature_of([sources, self.aligner.align, sorted(self.excluded)], *landmarks)

    @property
    def size(self) -> int:
        return sum(source.size for source in self.sources.values())

    @property
    def aligns(self) -> bool:
        return bool(self.aligner.align or self.landmarks)

    def parts(self, records: int | None = None) -> list[Part]:
        parts = []
        for prefix, source in self.sources.items():
            crops = min(PART_CROPS, PART_BYTES * source.size // max(1, source.content_bytes))
            wanted = records or (PART_PHOTOS if self.aligns else crops)
            rows, step = range(source.size), max(wanted, source.least_part, -(-self.size // MOST_PARTS))
            parts += [Part(prefix, rows[first : first + step]) for first in rows[::step]]
        return parts

    def folder_of(self, part: Part, workspace: Path) -> Path:
        return workspace / signature_of(self.signature, part)[:32]

    def write(self, workspace: Path, part: Part) -> None:
        outcomes = sorted(self.outcomes(part))
        faces = [outcome.face for outcome in outcomes if not outcome.reason]
        digests = b"".join(hashlib.sha256(outcome.face).digest()[:8] for outcome in outcomes)
        folder = self.folder_of(part, workspace)
        shutil.rmtree(folder, ignore_errors=True)  # its shard may have been taken by a finish that failed
        with published(folder) as draft:
            draft.mkdir()
            write_table(draft / FACES, image=pa.array(faces, pa.large_binary()))
            write_table(
                draft / OUTCOMES,
                path=_text([outcome.path for outcome in outcomes]),
                identity=_text([outcome.identity for outcome in outcomes]),
                reason=_text([outcome.reason for outcome in outcomes]),
                side=pa.array([outcome.side for outcome in outcomes], pa.int32()),
                digest=pa.array(np.frombuffer(digests, np.uint64)),
            )

    def write_on_one_core(self, workspace: Path, part: Part) -> None:
        """For a worker among others."""
        if self.aligns:
            import cv2

            cv2.setNumThreads(1)
        self.write(workspace, part)

    def outcomes(self, part: Part) -> Iterator[Outcome]:
        """Every image is decoded, because DALI cannot skip a damaged one."""
        for record in self.sources[part.prefix].records(part.rows):
            path, identity = part.prefix + record.path, part.prefix + record.identity
            if identity in self.excluded:
                continue
            try:
                yield Outcome(record.row, path, identity, "", *self._face(part.prefix, record))
            except UnreadableImageError as error:
                yield Outcome(record.row, path, identity, str(error))

    def _face(self, prefix: str, record: Record) -> tuple[bytes, int]:
        if record.fault or not record.identity:
            raise UnreadableImageError(record.fault or "it has no identity")
        landmarks = self.landmarks[prefix][record.row] if prefix in self.landmarks else None
        return storable(
            record.content, self.aligner, None if landmarks is None or np.isnan(landmarks[0, 0]) else landmarks
        )


def _text(names: list[str]) -> pa.Array:
    """Bytes of a name that are not UTF-8 become escapes."""
    escaped = (
        n if n.isascii() else n.encode(errors="surrogateescape").decode(errors="backslashreplace") for n in names
    )
    return pa.array(list(escaped), pa.large_string())
