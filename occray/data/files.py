"""A folder, a zip or a tar, read through one interface and without unpacking."""

import gzip
import os
import re
import weakref
import zlib
from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from occray.data.archives import MISSING, DamageError, Member, tars, zips
from occray.errors import OccrayError

MAX_FILE_BYTES = 64 * 2**20
_LITTER = re.compile(r"/(\.|(__macosx|thumbs\.db|desktop\.ini|@eadir)(/|$))", re.IGNORECASE)
_READ_FLAGS = os.O_RDONLY | os.O_NONBLOCK  # a pipe must not hang us
_PREFETCHED_BYTES = 2**17
_MOST_SEEK_POINTS = 4096  # of 32 KiB each
_OTHER_ARCHIVES = (b"BZh9", b"\xfd7zXZ", b"7z\xbc\xaf", b"Rar!\x1a", b"\x28\xb5\x2f\xfd")


class UnreadableImageError(OccrayError):
    """One file is unusable; the message is the reason."""


class FileTree(ABC):
    def __init__(self, path: Path) -> None:
        self.path = path

    def scan(self) -> tuple[list[str], np.ndarray]:
        """Sorted relative names without hidden files, and a row of each one's Member: compact enough for millions."""
        row_of, numbers = {}, array("q")
        for row, (name, member) in enumerate(self._walk()):
            row_of[name] = row  # an archive's last member of a name counts
            numbers.extend(member)
        names = sorted(row_of)
        rows = np.fromiter(map(row_of.__getitem__, names), np.int64, len(names))
        return names, np.frombuffer(numbers, np.int64).reshape(-1, len(Member._fields))[rows]

    def listing(self) -> dict[str, tuple[int, int]]:
        """The names of `scan`, each with its size and a mark that changes with its bytes."""
        return {name: member[:2] for name, member in self._members.items()}

    def read(self, name: str) -> bytes:
        return self.read_member(name, self._member(name))

    def read_member(self, name: str, member: Member) -> bytes:
        if member.size < 0:
            raise UnreadableImageError("no such file")
        if member.size > MAX_FILE_BYTES:
            raise UnreadableImageError(f"larger than {MAX_FILE_BYTES // 2**20} MiB")
        return self._read(name, member)

    def prefetch(self, names: list[str]) -> None:  # noqa: B027  # the kernel reads ahead in an archive by itself
        """Say that these will be read soon."""

    @cached_property
    def _members(self) -> dict[str, Member]:
        names, members = self.scan()
        return dict(zip(names, map(Member._make, members.tolist()), strict=True))

    def _member(self, name: str) -> Member:
        return self._members.get(name, MISSING)

    @abstractmethod
    def _walk(self) -> Iterator[tuple[str, Member]]: ...

    @abstractmethod
    def _read(self, name: str, member: Member) -> bytes: ...


class Folder(FileTree):
    def members_of(self, names: list[str]) -> np.ndarray:
        """As `scan` gives them, without a walk through all the other files."""
        return np.fromiter(map(self._member, names), (np.int64, len(Member._fields)), len(names))

    def prefetch(self, names: list[str]) -> None:
        """A cold disk gets all the requests at once."""
        for name in names:
            with suppress(OSError, ValueError):  # reading will say why
                descriptor = os.open(self._located(name), _READ_FLAGS)
                try:
                    os.posix_fadvise(descriptor, 0, _PREFETCHED_BYTES, os.POSIX_FADV_WILLNEED)
                finally:
                    os.close(descriptor)

    def _member(self, name: str) -> Member:
        try:
            status = os.stat(self._located(name))  # noqa: PTH116  # pathlib would double the time
        except (OSError, ValueError):
            return MISSING
        return Member(status.st_size, status.st_mtime_ns)

    def _walk(self, prefix: str = "", ancestors: tuple = ()) -> Iterator[tuple[str, Member]]:
        status = (self.path / prefix).stat()
        if (folder := (status.st_dev, status.st_ino)) in ancestors:  # a link back up
            return
        for entry in list(os.scandir(self._located(prefix))):
            if _LITTER.match(f"/{entry.name}"):
                continue
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
                yield from self._walk(f"{prefix}{entry.name}/", (*ancestors, folder))
            elif entry.is_symlink() or entry.is_file():  # a broken link is listed, to be rejected by name
                yield prefix + entry.name, self._member(prefix + entry.name)

    def _read(self, name: str, member: Member) -> bytes:
        try:
            descriptor = os.open(self._located(name), _READ_FLAGS)
            try:
                return os.read(descriptor, member.size)
            finally:
                os.close(descriptor)
        except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
            raise UnreadableImageError(f"cannot be read: {error.strerror}") from None

    def _located(self, name: str) -> str:
        return name if name.startswith("/") else f"{self.path}/{name}"


class _Archive(FileTree):
    def __init__(self, file: Path, inside: str) -> None:
        super().__init__(file / inside)
        self.file, self._prefix = file, f"/{inside}/" if inside else "/"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_descriptor"}

    def _walk(self) -> Iterator[tuple[str, Member]]:
        with self._damage_named():
            for stored_name, member in self._stored_members():
                name = "/" + stored_name.removeprefix("./").lstrip("/")
                if (
                    name.startswith(self._prefix)
                    and name[-1] != "/"
                    and not _LITTER.search(name, len(self._prefix) - 1)
                ):
                    yield name[len(self._prefix) :], member

    @abstractmethod
    def _stored_members(self) -> Iterator[tuple[str, Member]]: ...

    def _read_at(self, length: int, offset: int) -> bytes:
        return os.pread(self._descriptor, length, offset)

    @cached_property
    def _descriptor(self) -> int:
        descriptor = os.open(self.file, os.O_RDONLY)
        weakref.finalize(self, os.close, descriptor)
        return descriptor

    @contextmanager
    def _damage_named(self) -> Iterator[None]:
        try:
            yield
        except DamageError as error:
            raise OccrayError(f"{self.file} is damaged {error}; download or copy it again.") from None


class _Zip(_Archive):
    def _stored_members(self) -> Iterator[tuple[str, Member]]:
        with self.file.open("rb") as file:
            previous = None
            for name, member in zips.members(file):
                # Reading checks a name. One that damage has hidden, or given another suffix, would never be read.
                suffix = name.rpartition(".")[2]
                if member.size and (suffix != previous or "/." in f"/{name}"):
                    zips.read_after_header(self._read_at, member, 0)
                previous = suffix
                yield name, member

    def _read(self, name: str, member: Member) -> bytes:
        try:
            return zips.read(self._read_at, member)
        except DamageError as error:
            raise OccrayError(f"{self.file} is damaged in {name!r}, {error}; download or copy it again.") from None
        except NotImplementedError:
            raise OccrayError(f"{name!r} in {self.file} is encrypted or unusually packed; unpack the zip.") from None


class _Tar(_Archive):
    def _stored_members(self) -> Iterator[tuple[str, Member]]:
        with self.file.open("rb") as file:
            yield from tars.members(file, self.file.stat().st_mtime_ns)

    def _read(self, name: str, member: Member) -> bytes:
        return self._read_at(member.size, member.offset)


class _GzippedTar(_Tar):
    """Listing it also notes points from which inflating can start again. They travel with the tree."""

    def _stored_members(self) -> Iterator[tuple[str, Member]]:
        with self.file.open("rb") as packed:
            try:  # through gzip itself, because indexed_gzip does not notice a missing end or checksum
                yield from tars.members(gzip.GzipFile(fileobj=packed), self.file.stat().st_mtime_ns)
            except (EOFError, gzip.BadGzipFile, zlib.error):
                raise DamageError(packed.tell(), "or before it: gzip cannot go on, or its checksum is wrong") from None
        from indexed_gzip import IndexedGzipFile

        spacing = max(2**18, self.file.stat().st_size // _MOST_SEEK_POINTS)
        self._inflated = IndexedGzipFile(str(self.file), spacing=spacing, buffer_size=spacing)
        try:
            self._inflated.build_full_index()
        except OSError:
            raise DamageError(0, "a broken gzip header") from None

    def _read_at(self, length: int, offset: int) -> bytes:
        return self._inflated.pread(length, offset)


def open_tree(path: Path) -> FileTree:
    """`path` may go on into an archive, as in faces.zip/train."""
    if path.is_dir():
        return Folder(path)
    file = next((each for each in (path, *path.parents) if each.is_file()), None)
    if file is None or (file != path and not is_archive(file)):
        raise OccrayError(f"{path} does not exist; give a folder, a zip or a tar.")
    if not (kind := _kind(file)):
        raise OccrayError(f"{path} is neither a folder nor a whole zip, tar or tar.gz; unpack or copy it again.")
    return kind(file, "/".join(path.parts[len(file.parts) :]))


def is_archive(file: Path) -> bool:
    """Also of a kind that `open_tree` refuses."""
    return bool(_kind(file)) or first_bytes(file).startswith(_OTHER_ARCHIVES)


def first_bytes(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(tars.BLOCK)


def _kind(file: Path) -> type[_Archive] | None:
    start, suffix = first_bytes(file), file.suffix.lower()
    if start.startswith(b"\x1f\x8b\x08"):
        return _GzippedTar
    if start[257:262] == b"ustar":
        return _Tar
    if start.startswith((b"PK\3\4", b"PK\5\6")):
        return _Zip
    return {".zip": _Zip, ".tar": _Tar}.get(suffix)  # damaged at its very start
