"""Copies of remote files on this machine's own disk."""

import errno
import hashlib
import os
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock

from occray.atomic import published
from occray.storage.location import Location

FILES_AT_ONCE = 6
SPARE_BYTES = 2**28


def cache_root() -> Path:
    return Path(os.environ.get("OCCRAY_CACHE") or "~/.cache/occray").expanduser().resolve()


def cache_folder(*key: object) -> Path:
    """Only its owner can read it, since it may hold faces."""
    folder = cache_root() / hashlib.sha256(ascii([str(part) for part in key]).encode()).hexdigest()[:24]
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder / "files"


def mirror(origin: Location, folder: Path, wanted: Callable[[str], bool] = lambda name: True) -> None:
    """Make the wanted files of a cache folder equal `origin`'s. Of several processes, one copies and the rest wait."""
    versions = folder.with_name("versions")
    for each in (folder, versions):
        each.mkdir(exist_ok=True)

    def is_current(name: str) -> bool:
        copy, version = folder / name, versions / name
        whole = copy.is_file() and copy.stat().st_size == listed[name].size
        return whole and version.is_file() and version.read_text() == listed[name].version

    def copy(name: str) -> None:
        with published(folder / name) as draft:
            (origin / name).download(draft)
        (versions / name).write_text(listed[name].version)

    with FileLock(folder.with_name("lock")):
        listed = {name: file for name, file in origin.files().items() if wanted(name)}
        for file in folder.glob("[!.]*"):
            if wanted(file.name) and file.name not in listed:
                file.unlink()
        if missing := [name for name in listed if not is_current(name)]:
            check_room(sum(listed[name].size for name in missing), origin)
            with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
                list(pool.map(copy, missing))


def check_room(needed: int, origin: Location) -> None:
    free = shutil.disk_usage(cache_root()).free
    if needed + SPARE_BYTES > free:
        raise OSError(
            errno.ENOSPC,
            f"caching {origin} needs {(needed + SPARE_BYTES) / 1e9:,.1f} GB, but {os.uname().nodename} has "
            f"{free / 1e9:,.1f} GB free; point OCCRAY_CACHE at a larger disk, or empty the cache",
            str(cache_root()),
        )
