"""Image files in a folder or an archive, each with the identity that a layout or a list gave it."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from occray.data.archives import Member
from occray.data.files import MAX_FILE_BYTES, FileTree, UnreadableImageError
from occray.data.sources.base import Record, Source, signature_of


class ImageFiles(Source):
    has_paths = True

    def __init__(
        self, tree: FileTree, names: list[str], members: np.ndarray, identities: list[str], other_files: int
    ) -> None:
        """An image's identity is empty if it has none."""
        self.path, self.size, self.other_files = tree.path, len(names), other_files
        self.content_bytes = int(members[:, 0].clip(0, MAX_FILE_BYTES).sum())
        self._tree, self._members = tree, members
        self._names, self._identities = _packed(names), _packed(identities)
        texts = (buffer for column in (self._names, self._identities) for buffer in column.buffers()[1:])
        self.signature = signature_of(*texts, np.ascontiguousarray(members[:, :2]).data)

    def records(self, rows: range) -> Iterator[Record]:
        chosen = slice(rows.start, rows.stop)
        names, identities = _unpacked(self._names[chosen]), _unpacked(self._identities[chosen])
        self._tree.prefetch(names)
        members = list(map(Member._make, self._members[chosen].tolist()))
        for at in sorted(range(len(rows)), key=lambda at: members[at].offset):  # as they lie in an archive
            try:
                content, fault = self._tree.read_member(names[at], members[at]), ""
            except UnreadableImageError as error:
                content, fault = b"", str(error)
            yield Record(rows[at], names[at], identities[at], content, fault)

    def paths(self) -> list[str]:
        return _unpacked(self._names)

    def identities(self) -> set[str]:
        return set(_unpacked(self._identities.unique()))


def _packed(names: list[str]) -> pa.Array:
    """As bytes, because a file's name need not be UTF-8."""
    return pa.array((name.encode(errors="surrogateescape") for name in names), pa.large_binary(), size=len(names))


def _unpacked(names: pa.Array) -> list[str]:
    return [name.decode(errors="surrogateescape") for name in names.to_numpy(zero_copy_only=False)]
