"""From identity folders to a store, on Ray Data."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

from occray.atomic import published
from occray.cluster.parallel import map_chunks
from occray.cluster.session import ray_session
from occray.data.attribute_files import AttributeFile, match_attributes, read_attribute_files
from occray.data.attributes import imbalance_table, read_attributes, write_given
from occray.data.files import FileTree, open_tree
from occray.data.sources.folders import Source, identity_folders
from occray.data.store import INDEX, MANIFEST, REJECTED, Manifest, Store
from occray.data.writing import Shard, finish_store, write_shard
from occray.errors import OccrayError
from occray.storage.paths import output_path

LEAST_SHARD_IMAGES = 2048
MOST_SHARDS = 512  # a reader keeps each one open
REJECTS_SHOWN = 10


def prepare(source: str | Path, store: str | Path, attributes: str | Path | Sequence[str | Path] = ()) -> Manifest:
    """Decode every image of `source`, a folder or zip of identity folders, and publish the whole ones as `store`.

    The rest are listed with their reasons in `store`/rejected.jsonl. `attributes` are CelebA's or VGGFace2's
    files. Repeating a finished call changes nothing, except that `attributes` replace those given before.
    """
    tree, store = open_tree(Path(source).resolve()), output_path(store)
    paths = [attributes] if isinstance(attributes, str | Path) else attributes
    attribute_files = read_attribute_files([Path(path) for path in paths])
    listing = tree.listing()
    signature = hashlib.sha256(ascii(listing).encode()).hexdigest()
    if store.exists() and (store.is_file() or any(store.iterdir())):
        manifest = _already_prepared(store, signature)
        _add_attributes(store, attribute_files)
    elif store.is_mount():
        raise OccrayError(f"{store} is a mount point, which cannot be published whole; give a new folder inside it.")
    else:
        found = identity_folders(tree.path, list(listing))
        match_attributes(attribute_files, list(found.identity_of))  # a wrong file is refused before the long part
        with published(store) as draft:
            draft.mkdir()
            with ray_session():
                shards = _write_shards(tree.path, signature, list(found.identity_of), draft)
            finish_store(draft, found, shards, signature)
            _add_attributes(draft, attribute_files)
        manifest = Store(store).manifest
        _report(store, manifest, found, shards)
    if attribute_files:
        print(imbalance_table(read_attributes(Store(store), predicted=False)))
    return manifest


def _add_attributes(store: Path, files: list[AttributeFile]) -> None:
    if files:
        write_given(store, match_attributes(files, Store(store).table(INDEX)["path"].to_pylist()))


def _already_prepared(store: Path, signature: str) -> Manifest:
    if not (store / MANIFEST).is_file():
        raise OccrayError(f"{store} exists and is not a store; choose a new or empty folder.")
    existing = Store(store)
    if existing.manifest.source_signature != signature:
        raise OccrayError(f"{store} is a store of other files; choose another folder, or remove it first.")
    existing.check_whole()
    print(f"{store} already holds these {existing.manifest.images:,} faces.")
    return existing.manifest


def _write_shards(source: Path, signature: str, names: list[str], folder: Path) -> list[Shard]:
    size = max(LEAST_SHARD_IMAGES, -(-len(names) // MOST_SHARDS))
    chunks = [(folder / f"part-{first}", names[first : first + size]) for first in range(0, len(names), size)]
    return map_chunks(partial(_write_shard, source, signature), chunks, f"Checking {len(names):,} images")


def _write_shard(source: Path, signature: str, chunk: tuple[Path, list[str]]) -> Shard:
    file, names = chunk
    return write_shard(file, _open_once(source, signature), names)


@lru_cache(maxsize=1)
def _open_once(source: Path, signature: str) -> FileTree:
    """A large zip's directory takes seconds to read. `signature` tells a changed source from the cached one."""
    return open_tree(source)


def _report(store: Path, manifest: Manifest, found: Source, shards: list[Shard]) -> None:
    print(f"Stored {manifest.images:,} faces of {manifest.identities:,} identities in {store}")
    if found.other_files:
        print(f"Passed over {found.other_files:,} files whose names are not those of images.")
    if oblong := sum(count for shard in shards for (width, height), count in shard.sizes.items() if width != height):
        print(f"{oblong:,} faces are not square, and training will stretch them. It expects aligned, square crops.")
    if manifest.rejected:
        print(f"Rejected {manifest.rejected:,} images, all listed in {store / REJECTED}:")
        rejected = found.rejected | {name: reason for shard in shards for name, reason in shard.rejected.items()}
        for name, reason in sorted(rejected.items())[:REJECTS_SHOWN]:
            print(f"  {name!r}: {reason}")
