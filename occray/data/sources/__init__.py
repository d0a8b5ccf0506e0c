"""Sources of faces, told apart by what they hold."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from occray.data.files import FileTree, Folder, first_bytes, is_archive, open_tree
from occray.data.images import is_image_name
from occray.data.sources import parquet, recordio
from occray.data.sources.base import Source
from occray.data.sources.folders import identity_folders
from occray.data.sources.image_files import ImageFiles
from occray.data.sources.lists import IdentityList, read_identity_list
from occray.errors import OccrayError

_CELEBA_LIST = re.compile(r"(.*/)?identity_celeba\.(txt|csv)", re.IGNORECASE)
_PACKED = (".rec", ".parquet")
_SHARD_NUMBER = re.compile(r"(^|[-_.])[0-9].*")


def open_sources(paths: Sequence[Path], identities: Path | None = None) -> dict[str, Source]:
    """By the prefix of their identities and paths in a store, which is empty for a lone source."""
    if identities and len(paths) > 1:
        raise OccrayError("--identities describes one source; put the list beside its images and give it as a source.")
    if identities:
        listed, tree = read_identity_list(identities), open_tree(paths[0])
        return {"": listed.within(tree, *tree.scan())}
    for number, path in enumerate(paths):
        if overlapping := [other for other in paths[:number] if path.is_relative_to(other) or path in other.parents]:
            raise OccrayError(f"{path} and {overlapping[0]} hold the same faces; give one of them.")

    shards = defaultdict(list)  # a shell turns data/*.parquet into many paths of one set
    for path in paths:
        shards[_set_of(path)].append(path)
    sources = [parquet.ParquetFiles(sorted(each)) if each[1:] else open_source(each[0]) for each in shards.values()]
    return dict(zip(_prefixes([min(each) for each in shards.values()]), sources, strict=True))


def open_source(path: Path) -> Source:
    if not path.is_file() or is_archive(path):
        return _from_tree(open_tree(path))
    if _is_parquet(path):
        return parquet.ParquetFiles([path])
    if path.suffix.lower() == ".rec" or first_bytes(path).startswith(recordio.MAGIC):
        return recordio.RecordFile(path)
    if is_image_name(path.name) or path.suffix.lower() in (".idx", ".bin"):
        raise OccrayError(f"{path} is not a source of training faces; give the folder that holds them.")
    return read_identity_list(path).beside_itself()


def _from_tree(tree: FileTree) -> Source:
    files, members = tree.scan()
    is_image = np.fromiter(map(is_image_name, files), bool, len(files))
    images, others = ([files[row] for row in np.flatnonzero(rows).tolist()] for rows in (is_image, ~is_image))
    if packed := [name for name in others if name.lower().endswith(_PACKED)]:
        return _from_packed(tree, packed, images)
    if not images:
        inner = [name for name in others if name.lower().endswith((".zip", ".tar", ".gz", ".tgz"))]
        remedy = f"give the archive {inner[0]!r} itself" if inner else "give identity folders, RecordIO or Parquet"
        raise OccrayError(f"{tree.path} holds no images; {remedy}.")
    if listed := _celeba_list(tree, others, images):
        return listed.within(tree, files, members)
    return ImageFiles(tree, images, members[is_image], identity_folders(tree.path, images), len(others))


def _from_packed(tree: FileTree, packed: list[str], images: list[str]) -> Source:
    if not isinstance(tree, Folder):
        raise OccrayError(f"{tree.path} holds {packed[0]!r}, which is not read inside an archive; unpack it.")
    paths = [tree.path / name for name in packed]
    if len({name.rpartition("/")[0] for name in images}) > 1:
        raise OccrayError(f"{tree.path} holds both folders of images and {packed[0]!r}; give one of them.")
    sets = dict(zip(map(_set_of, paths), packed, strict=True))
    if len(sets) > 1:  # one may be a test set, or number its people anew
        first, second, *_ = sets.values()
        raise OccrayError(f"{tree.path} holds several sets, such as {first!r} and {second!r}; give those to train on.")
    return parquet.ParquetFiles(paths) if _is_parquet(paths[0]) else recordio.RecordFile(paths[0])


def _celeba_list(tree: FileTree, others: list[str], images: list[str]) -> IdentityList | None:
    """Inside the source; or for a flat one, beside it or in CelebA's own place, ../Anno from its Img folder."""
    for name in filter(_CELEBA_LIST.fullmatch, others):
        return read_identity_list(tree.path / name, tree.read(name))
    if len({name.rpartition("/")[0] for name in images}) == 1:
        for folder in tree.path.parents[:2]:
            for file in (folder / "identity_CelebA.txt", folder / "Anno/identity_CelebA.txt"):
                if file.is_file():
                    return read_identity_list(file)
    return None


def _set_of(path: Path) -> tuple[Path, str]:
    """Equal for Parquet's shards, such as train-00000-of-00002 and train-00001-of-00002."""
    return path.parent, _SHARD_NUMBER.sub("", path.name) if _is_parquet(path) else path.name


def _is_parquet(path: Path) -> bool:
    return path.is_file() and (path.suffix.lower() == ".parquet" or first_bytes(path).startswith(parquet.MAGIC))


def _prefixes(paths: list[Path]) -> list[str]:
    """The shortest endings that tell the paths apart."""
    if len(paths) == 1:
        return [""]
    for depth in range(1, max(len(path.parts) for path in paths) + 1):
        endings = ["/".join(path.parts[-depth:]).lstrip("/") + "/" for path in paths]
        if len(set(endings)) == len(paths):
            break
    return endings
