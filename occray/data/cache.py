"""Stores in S3 or on a shared mount, by way of each machine's own disk."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from occray.data.store import MANIFEST, Store, shard_name
from occray.errors import OccrayError
from occray.storage import Place, locate, locate_output
from occray.storage.cache import FILES_AT_ONCE, cache_folder, mirror
from occray.storage.disk import OnDisk
from occray.storage.location import Location

_UPLOADING = ".uploading"  # marks files with no manifest as ours


def open_store(place: Place, cached: bool | None = None) -> Store:
    """S3 is always cached. A folder is if `cached`, which by default says whether it is a network mount."""
    origin = locate(place)
    if isinstance(origin, OnDisk) and not (origin.is_on_network() if cached is None else cached):
        return Store(origin.path)
    return CachedStore(origin)


def origin_of(store: Store) -> Location:
    return store.origin if isinstance(store, CachedStore) else OnDisk(store.path)


class CachedStore(Store):
    """Opening copies the tables. The faces come at the first read, so a driver that only plans never gets them."""

    def __init__(self, origin: Location) -> None:
        if not (origin / MANIFEST).is_file():
            raise OccrayError(f"{origin} is not a store (it has no {MANIFEST}); make one with `occray prepare`.")
        self.origin, self._manifest_text = origin, (origin / MANIFEST).read()
        folder = cache_folder(origin, self._manifest_text)
        mirror(origin, folder, lambda name: not _is_shard(name))
        super().__init__(folder)

    def __reduce__(self) -> tuple:
        return _open_once, (self.origin, self._manifest_text)

    def check_whole(self) -> None:
        there = self.origin.files()
        for name in map(shard_name, range(len(self.manifest.shard_images))):
            if name not in there:
                raise OccrayError(f"{self.origin / name} is missing; finish copying the store, or prepare it again.")

    @cached_property
    def _shards(self) -> Any:
        mirror(self.origin, self.path, _is_shard)
        _check_unchanged(self.origin, self._manifest_text)
        return Store(self.path)._shards


@contextmanager
def staged_store(place: Place) -> Iterator[Path]:
    """Where to build or change the store at `place`. For S3 that is in the cache, and success uploads it."""
    target = locate_output(place)
    if isinstance(target, OnDisk):
        yield target.path
        return
    folder = cache_folder(target, "staged")
    with target.held():
        there = target.files()
        if MANIFEST in there:
            mirror(target, folder)
        elif there and not (target / _UPLOADING).is_file():
            raise OccrayError(f"{target} exists and is not a store; choose a new or empty folder.")
        before = OnDisk(folder).files() if MANIFEST in there else {}
        yield folder

        after = OnDisk(folder).files()
        changed = [name for name in after if after[name] != before.get(name) and name != MANIFEST]
        (target / _UPLOADING).write(b"")
        with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
            list(pool.map(lambda name: (target / name).upload(folder / name), changed))
        (target / MANIFEST).upload(folder / MANIFEST)
        (target / _UPLOADING).delete()
        shutil.rmtree(folder.parent)
        print(f"Uploaded the store to {target}")


def _is_shard(name: str) -> bool:
    return name.startswith(shard_name(0).partition("0")[0])


def _check_unchanged(origin: Location, manifest_text: bytes) -> None:
    if (origin / MANIFEST).read() != manifest_text:
        raise OccrayError(f"the store {origin} has changed since this command began; put the earlier one back.")


@lru_cache(maxsize=2)
def _open_once(origin: Location, manifest_text: bytes) -> Store:
    _check_unchanged(origin, manifest_text)
    return CachedStore(origin)
