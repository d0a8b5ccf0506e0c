"""Writing so that a reader, or a restart after a crash, finds the whole result or none of it."""

import errno
import fcntl
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from occray.errors import OccrayError


@contextmanager
def published(path: Path) -> Iterator[Path]:
    """Yield a hidden place for a file or a folder, which becomes `path` if the block succeeds."""
    staging = path.with_name(f".{path.name}.partial")
    staging.mkdir(parents=True, exist_ok=True)
    with naming(path), exclusive(staging, guarding=path):
        draft = staging / path.name
        shutil.rmtree(draft, ignore_errors=True)  # left by a crash
        try:
            yield draft
            for written in [*draft.rglob("*"), draft]:
                _sync(written)
            draft.replace(path)
            _sync(path.parent)
        finally:
            shutil.rmtree(staging, ignore_errors=True)  # NFS keeps a stand-in for the open lock


@contextmanager
def exclusive(folder: Path, guarding: Path) -> Iterator[None]:
    """Refuse a second writer. The kernel frees the lock when its holder dies."""
    with (folder / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OccrayError(f"another command is writing {guarding}; wait for it or choose another path.") from None
        yield


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """The error of a full disk names no file."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def write_text(path: Path, text: str) -> None:
    with published(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=2) + "\n")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
