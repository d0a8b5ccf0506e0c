"""A folder or a zip, read through one interface."""

import os
import zipfile
import zlib
from abc import ABC, abstractmethod
from pathlib import Path

from occray.errors import OccrayError

MAX_FILE_BYTES = 64 * 2**20
_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}


class UnreadableImageError(OccrayError):
    """One file is unusable; the message is the reason."""


class FileTree(ABC):
    def __init__(self, path: Path) -> None:
        self.path = path

    @abstractmethod
    def listing(self) -> dict[str, tuple[int, int]]:
        """Sorted relative names without hidden files, each with its size and a mark that changes with its bytes."""

    def read(self, name: str) -> bytes:
        try:
            content = self._read(name, MAX_FILE_BYTES + 1)
        except (FileNotFoundError, PermissionError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise UnreadableImageError(f"cannot be read: {error}") from None
        if len(content) > MAX_FILE_BYTES:
            raise UnreadableImageError(f"larger than {MAX_FILE_BYTES // 2**20} MiB")
        return content

    @abstractmethod
    def _read(self, name: str, limit: int) -> bytes: ...


class _Folder(FileTree):
    def listing(self) -> dict[str, tuple[int, int]]:
        found = {}

        def visit(folder: Path, prefix: str, ancestors: frozenset[Path]) -> None:
            if (real := folder.resolve()) in ancestors:  # a link back up
                return
            for entry in os.scandir(folder):
                if _is_litter(entry.name):
                    continue
                if entry.is_dir():
                    visit(Path(entry), f"{prefix}{entry.name}/", ancestors | {real})
                elif entry.is_file() or entry.is_symlink():  # a broken link is listed, to be rejected by name
                    status = entry.stat(follow_symlinks=entry.is_file())
                    found[prefix + entry.name] = (status.st_size, status.st_mtime_ns)

        visit(self.path, "", frozenset())
        return dict(sorted(found.items()))

    def _read(self, name: str, limit: int) -> bytes:
        with (self.path / name).open("rb") as file:
            return file.read(min(limit, os.fstat(file.fileno()).st_size))


class _Zip(FileTree):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._archive = zipfile.ZipFile(path)
        self._members = {
            member.filename.replace("\\", "/").removeprefix("./"): member for member in self._archive.infolist()
        }

    def listing(self) -> dict[str, tuple[int, int]]:
        return {
            name: (member.file_size, member.CRC)
            for name, member in sorted(self._members.items())
            if name and not name.endswith("/") and not any(map(_is_litter, name.split("/")))
        }

    def _read(self, name: str, limit: int) -> bytes:
        with self._archive.open(self._members[name]) as file:
            return file.read(limit)


def open_tree(path: Path) -> FileTree:
    if path.is_dir():
        return _Folder(path)
    if not path.exists():
        raise OccrayError(f"{path} does not exist; give a folder or a zip.")
    try:
        return _Zip(path)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
        raise OccrayError(f"{path} is neither a folder nor a whole zip ({error}); unpack or copy it again.") from None


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _LITTER
