"""The store: encoded faces in memory-mapped Arrow shards, which any process reads in any order."""

import json
import mmap
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from occray.errors import OccrayError

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
INDEX = "index.arrow"  # a row for each face: identity (dense, int32) and source path
IDENTITIES = "identities.arrow"  # a row for each identity: name
REJECTED = "rejected.jsonl"  # path and reason
DUPLICATES = "duplicates.jsonl"  # paths and identities of one image that is under several identities
# Optional, with a row for each face and a column for each attribute:
GIVEN_ATTRIBUTES = "attributes.arrow"  # bool, null where unknown
PREDICTED_ATTRIBUTES = "pseudo-labels.arrow"  # float32 probabilities


@dataclass(frozen=True)
class Manifest:
    images: int
    identities: int
    rejected: int
    shard_images: list[int]
    image_size: int | None  # the side of every face, if they are all one square size
    fingerprint: str  # of the faces and their identities
    source_signature: str  # of the sources' listings and the options, to recognise a repeated command
    duplicates: int = 0  # lines of DUPLICATES
    format_version: int = FORMAT_VERSION


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = _read_manifest(path)
        self._first_rows = np.cumsum([0, *self.manifest.shard_images])

    def __reduce__(self) -> tuple:
        return _open_once, (self.path, self.manifest.fingerprint)

    @cached_property
    def identity(self) -> np.ndarray:
        """(images,) the identity of each row."""
        return self.table(INDEX)["identity"].to_numpy()

    @property
    def bytes_per_face(self) -> int:
        return sum(len(file) for file, _, _ in self._shards) // self.manifest.images

    def table(self, name: str) -> pa.Table:
        return self._map(name)[1]

    def read(self, rows: np.ndarray) -> pa.LargeBinaryArray:
        shards = np.searchsorted(self._first_rows, rows, side="right") - 1
        spans = np.empty((len(rows), 2), np.int64)
        for shard in np.unique(shards):
            chosen = shards == shard
            _, offsets, base = self._shards[shard]
            spans[chosen] = base + offsets[(rows[chosen] - self._first_rows[shard])[:, None] + [0, 1]]
        bounds = np.cumsum(np.append(0, spans[:, 1] - spans[:, 0]))
        # Faces that follow each other in a shard make one request.
        firsts = np.flatnonzero((np.diff(rows, prepend=-2) != 1) | (np.diff(shards, prepend=-1) != 0))
        places = np.append(bounds[firsts], bounds[-1]).tolist()
        requests = list(zip(shards[firsts].tolist(), spans[firsts, 0].tolist(), pairwise(places), strict=True))
        files = [file for file, _, _ in self._shards]
        for shard, start, (at, until) in requests:  # a cold disk gets them all at once
            before = start % mmap.PAGESIZE
            files[shard].madvise(mmap.MADV_WILLNEED, start - before, before + until - at)
        content = pa.allocate_buffer(bounds[-1])  # from Arrow's pool, whose pages are already mapped
        target, sources = memoryview(content).cast("B"), [memoryview(file) for file in files]
        for shard, start, (at, until) in requests:
            target[at:until] = sources[shard][start : start + until - at]
        return pa.Array.from_buffers(pa.large_binary(), len(rows), [None, pa.py_buffer(bounds), content])

    def check_whole(self) -> None:
        """Find a missing or cut shard now, not hours into a run."""
        lengths = [len(offsets) - 1 for _, offsets, _ in self._shards]
        if lengths != self.manifest.shard_images or len(self.identity) != self.manifest.images:
            raise OccrayError(f"the store {self.path} disagrees with its manifest; prepare it again.")

    @cached_property
    def _shards(self) -> list[tuple[mmap.mmap, np.ndarray, int]]:
        """For each shard: its file, its faces' offsets, and where in the file those count from."""
        shards = []
        for shard in range(len(self.manifest.shard_images)):
            file, table = self._map(shard_name(shard))
            _, offsets, content = table["image"].chunk(0).buffers()
            base = content.address - pa.py_buffer(file).address
            shards.append((file, np.frombuffer(offsets, np.int64, len(table) + 1), base))
        return shards

    def _map(self, name: str) -> tuple[mmap.mmap, pa.Table]:
        try:
            with (self.path / name).open("rb") as opened:
                file = mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)
            return file, pa.ipc.open_file(pa.py_buffer(file)).read_all()
        except (FileNotFoundError, ValueError):
            raise OccrayError(f"{self.path / name} is missing or damaged; prepare the store again.") from None


def shard_name(shard: int) -> str:
    return f"faces-{shard:05}.arrow"


def write_table(file: Path, /, **columns: pa.Array) -> None:
    batch = pa.record_batch(columns)
    with pa.ipc.new_file(str(file), batch.schema) as writer:
        writer.write_batch(batch)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    (folder / MANIFEST).write_text(json.dumps(asdict(manifest), indent=2) + "\n")


def _read_manifest(path: Path) -> Manifest:
    if not (path / MANIFEST).is_file():
        raise OccrayError(f"{path} is not a store (it has no {MANIFEST}); make one with `occray prepare SOURCE STORE`.")
    try:
        fields = json.loads((path / MANIFEST).read_bytes())
        if fields["format_version"] > FORMAT_VERSION:
            raise OccrayError(f"the store {path} has format {fields['format_version']}; upgrade occray to read it.")
        return Manifest(**fields)
    except (ValueError, TypeError, KeyError):
        raise OccrayError(f"{path / MANIFEST} is not the manifest of a store; prepare the store again.") from None


@lru_cache(maxsize=2)
def _open_once(path: Path, fingerprint: str) -> Store:
    """A store travels to Ray's workers as its path, and each of them maps it once."""
    store = Store(path)
    if store.manifest.fingerprint != fingerprint:
        raise OccrayError(f"the store {path} has changed since this command began; put the earlier one back.")
    return store
