"""Locations on a local disk or a shared mount."""

import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from occray.atomic import exclusive, naming, published
from occray.storage.location import Listed, Location

_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "lustre", "ceph", "gpfs", "beegfs", "wekafs", "fuse.")


@dataclass(frozen=True)
class OnDisk(Location):
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.path / name)

    @property
    def parent(self) -> Self:
        return type(self)(self.path.parent)

    def is_on_network(self) -> bool:
        import psutil  # here, because `bench step` must run without it

        kinds = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
        nearest = next((kinds[folder] for folder in (self.path, *self.path.parents) if folder in kinds), "")
        return nearest.startswith(_NETWORK_FILE_SYSTEMS)

    def is_file(self) -> bool:
        return self.path.is_file()

    def files(self) -> dict[str, Listed]:
        listed = {}
        for file in self.path.glob("[!.]*"):
            with suppress(FileNotFoundError):  # deleted meanwhile
                if file.is_file():
                    status = file.stat()
                    listed[file.name] = Listed(status.st_size, f"{status.st_size} {status.st_mtime_ns}")
        return listed

    def read(self, offset: int = 0) -> bytes:
        with self.path.open("rb") as file:
            file.seek(offset)
            return file.read()

    def write(self, content: bytes) -> None:
        with published(self.path) as draft:
            draft.write_bytes(content)

    def append(self, content: bytes) -> None:
        with naming(self.path), self.path.open("ab") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)

    def download(self, file: Path) -> None:
        shutil.copyfile(self.path, file)

    def upload(self, file: Path) -> None:
        with published(self.path) as draft:
            shutil.copyfile(file, draft)

    def reading(self) -> AbstractContextManager[Path]:
        return nullcontext(self.path)

    def writing(self) -> AbstractContextManager[Path]:
        return nullcontext(self.path)

    @contextmanager
    def held(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        with exclusive(self.path, guarding=self.path):
            yield
