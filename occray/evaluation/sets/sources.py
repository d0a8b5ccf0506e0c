"""Where a test's faces come from: a folder or an archive, a store, or the bytes of a .bin."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from PIL import Image

from occray.data.attribute_files import match_attributes, read_attribute_files
from occray.data.attribute_names import OCCLUDING, UNKNOWN
from occray.data.attributes import read_attributes
from occray.data.cache import CachedStore
from occray.data.files import FileTree, UnreadableImageError
from occray.data.images import decode, is_image_name
from occray.data.landmark_files import read_landmarks
from occray.data.photos import Aligner
from occray.data.sources.folders import identity_folders
from occray.data.store import GIVEN_ATTRIBUTES, INDEX, Store
from occray.errors import OccrayError
from occray.evaluation.views import Faces


class Source(ABC):
    images: list[str]

    @abstractmethod
    def faces(self, names: list[str], people: Sequence | None = None) -> Faces: ...

    @abstractmethod
    def people_of(self, names: list[str]) -> Sequence: ...

    def attributes(self, files: Sequence[Path]) -> dict[str, np.ndarray]:
        """For each attribute, (images,) 1, 0 or UNKNOWN."""
        return match_attributes(read_attribute_files(files), self.images)

    def everyone(self) -> Faces:
        return self.faces(self.images, self.people_of(self.images))


class Files(Source):
    def __init__(self, tree: FileTree, aligner: Aligner, landmarks: Path | None = None) -> None:
        self.tree, self.names, self._aligner, self._landmarks = tree, list(tree.listing()), aligner, landmarks
        self.images = list(filter(is_image_name, self.names))
        if not self.images:
            raise OccrayError(f"{tree.path} holds no images; check --images.")

    def faces(self, names: list[str], people: Sequence | None = None) -> Faces:
        points: Sequence = [None] * len(names)
        if self._landmarks:
            of_image = dict(zip(self.images, read_landmarks(self._landmarks).of(self.images), strict=True))
            points = [None if np.isnan(of_image[name]).any() else of_image[name] for name in names]
        keys = list(zip(names, points, strict=True))
        return Faces(
            names, keys, partial(_from_tree, self.tree, self._aligner), _numbered(people), [on_disk(self.tree)]
        )

    def people_of(self, names: list[str]) -> Sequence:
        person_of = dict(zip(self.images, identity_folders(self.tree.path, self.images), strict=True))
        if loose := [name for name in names if not person_of[name]]:
            raise OccrayError(f"{loose[0]!r} in {self.tree.path} is in no person's folder; move it.")
        return [person_of[name] for name in names]


class Stored(Source):
    def __init__(self, store: Store, rows: np.ndarray) -> None:
        self._store, self._rows = store, rows
        self.images = store.table(INDEX)["path"].take(rows).to_pylist()

    def faces(self, names: list[str], people: Sequence | None = None) -> Faces:
        rows = [self._row_of[name] for name in names]
        places = [] if isinstance(self._store, CachedStore) else [self._store.path]  # each node fills its own cache
        return Faces(names, rows, partial(_from_store, self._store), _numbered(people), places)

    def people_of(self, names: list[str]) -> Sequence:
        return self._store.identity[[self._row_of[name] for name in names]].tolist()

    def attributes(self, files: Sequence[Path]) -> dict[str, np.ndarray]:
        if files:
            return super().attributes(files)
        labels = dict(zip(OCCLUDING, read_attributes(self._store)[self._rows].T, strict=True))
        if (self._store.path / GIVEN_ATTRIBUTES).exists():
            given = self._store.table(GIVEN_ATTRIBUTES).take(self._rows)
            others = (name for name in given.column_names if name not in labels)
            labels |= {name: given[name].cast(pa.int8()).fill_null(UNKNOWN).to_numpy() for name in others}
        return labels

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return dict(zip(self.images, self._rows.tolist(), strict=True))


def encoded_faces(path: Path, images: list[bytes], first_places: np.ndarray, aligner: Aligner) -> Faces:
    names = [f"image {place}" for place in first_places]
    return Faces(names, list(zip(names, images, strict=True)), partial(_from_bytes, path, aligner))


def warped_faces(tree: FileTree, names: list[str], landmarks: np.ndarray) -> Faces:
    """For a protocol whose own landmarks must be used, however poor they are."""
    return Faces(
        names, list(zip(names, landmarks, strict=True)), partial(_from_tree, tree, _warped), None, [on_disk(tree)]
    )


def on_disk(tree: FileTree) -> Path:
    """The folder, or the archive's own file."""
    return getattr(tree, "file", tree.path)


def _from_tree(tree: FileTree, align: Any, key: tuple[str, np.ndarray | None]) -> Image.Image:
    name, landmarks = key
    with _needed(name, tree.path):
        return align(decode(tree.read(name)), landmarks)


def _from_bytes(path: Path, aligner: Aligner, key: tuple[str, bytes]) -> Image.Image:
    name, encoded = key
    with _needed(name, path):
        return aligner(decode(encoded))


def _from_store(store: Store, row: int) -> Image.Image:
    return decode(store.read(np.array([row]))[0].as_py())


def _warped(photo: Image.Image, landmarks: np.ndarray) -> Image.Image:
    from occray.data.alignment import align_face  # OpenCV, for which crops need not wait

    return align_face(photo, landmarks)


@contextmanager
def _needed(name: str, where: Path) -> Iterator[None]:
    try:
        yield
    except UnreadableImageError as error:
        remedy = (
            "replace it, give --landmarks, or --no-align for aligned crops" if "face" in str(error) else "replace it"
        )
        raise OccrayError(f"{name!r} in {where} is unusable ({error}); {remedy}.") from None


def _numbered(people: Sequence | None) -> np.ndarray | None:
    return None if people is None else np.unique(people, return_inverse=True)[1]
