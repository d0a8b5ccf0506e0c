"""A file or folder, on a disk or in S3. It offers only what both can do."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Self


class Listed(NamedTuple):
    size: int
    version: str  # changes when the file does


class Location(ABC):
    """Failures are OSErrors. Every write but `append` appears whole or not at all."""

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @property
    @abstractmethod
    def parent(self) -> Self: ...

    @abstractmethod
    def __truediv__(self, name: str) -> Self: ...

    @abstractmethod
    def is_file(self) -> bool: ...

    @abstractmethod
    def files(self) -> dict[str, Listed]:
        """Those directly inside this folder, if it exists, but no hidden ones."""

    @abstractmethod
    def read(self, offset: int = 0) -> bytes: ...

    @abstractmethod
    def write(self, content: bytes) -> None: ...

    @abstractmethod
    def append(self, content: bytes) -> None:
        """For one writer only."""

    @abstractmethod
    def delete(self) -> None:
        """The file, if it is there."""

    @abstractmethod
    def download(self, file: Path) -> None: ...

    @abstractmethod
    def upload(self, file: Path) -> None: ...

    @abstractmethod
    def reading(self) -> AbstractContextManager[Path]:
        """This file, on the local disk until the block ends."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[Path]:
        """Where to publish a file so that it is here when the block ends."""

    @abstractmethod
    def held(self) -> AbstractContextManager[None]:
        """Refuse a second holder of this folder. A holder that dies loses it."""
