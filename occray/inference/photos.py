"""The photos that a user names: files, everything in folders and archives, or pictures in memory."""

from collections.abc import Iterable
from os.path import commonpath
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image, ImageOps

from occray.data.files import FileTree, is_archive, open_tree
from occray.data.images import decode, is_image_name
from occray.errors import OccrayError
from occray.evaluation.sets.sources import on_disk
from occray.storage import local_copy

Photo = str | Path | bytes | Image.Image | np.ndarray  # bytes are a file's, and an array is (height, width, 3) RGB


class Photos:
    """In the order given, with those of a folder or an archive sorted by name."""

    def __init__(self, given: Photo | Iterable[Photo]) -> None:
        self.names: list[str] = []
        self.people: list[str] = []  # who each would be in a gallery
        self.places: set[Path] = set()  # what a node must see to read them
        self._sources: list[tuple[FileTree, str] | bytes | Image.Image] = []
        several = not isinstance(given, Photo) or getattr(given, "ndim", 0) == 4
        for photo in given if several else [given]:  # type: ignore[union-attr]
            if isinstance(photo, str | Path):
                self._add_place(photo)
            else:
                self._add(name := f"photo {len(self)}", name, _in_memory(photo))
        if not self.names:
            raise OccrayError("there are no photos; give at least one.")

    def __len__(self) -> int:
        return len(self.names)

    def open(self, number: int) -> Image.Image:
        """Upright and RGB. Raises UnreadableImageError with the reason."""
        source = self._sources[number]
        if isinstance(source, Image.Image):
            return source
        return decode(source if isinstance(source, bytes) else source[0].read(source[1]))

    def _add_place(self, place: str | Path) -> None:
        path = local_copy(place).absolute()
        if is_image_name(path.name) and not path.exists():
            raise OccrayError(f"{place} does not exist; check the path.")
        if path.is_file() and not is_archive(path):
            self.places.add(path.parent)
            self._add(str(place), path.stem, (open_tree(path.parent), path.name))
            return
        tree = open_tree(path)
        self.places.add(on_disk(tree))
        if not (images := [*filter(is_image_name, tree.listing())]):
            raise OccrayError(f"{place} holds no images; check the path.")
        for image, person in zip(images, _people(images, path.is_dir()), strict=True):
            self._add(f"{str(place).rstrip('/')}/{image}", person, (tree, image))

    def _add(self, name: str, person: str, source: tuple[FileTree, str] | bytes | Image.Image) -> None:
        self.names.append(name)
        self.people.append(person)
        self._sources.append(source)


def _people(images: list[str], in_folder: bool) -> list[str]:
    """A person is a folder of photos, or one photo beside those folders. Wrapper folders are passed over."""
    paths = [PurePosixPath(image) for image in images]
    folders = {path.parent for path in paths}
    wrappers = len(PurePosixPath(commonpath(folders)).parts)
    if in_folder and len(folders) == 1:  # a gallery of one; in an archive, the folder that was packed
        wrappers = max(0, wrappers - 1)
    return [path.parts[wrappers] if len(path.parts) > wrappers + 1 else path.stem for path in paths]


def _in_memory(photo: object) -> bytes | Image.Image:
    if isinstance(photo, bytes):
        return photo
    if isinstance(photo, np.ndarray) and photo.dtype == np.uint8 and photo.shape[2:] == (3,) and photo.size:
        return Image.fromarray(photo)
    if isinstance(photo, Image.Image):
        return ImageOps.exif_transpose(photo).convert("RGB")
    raise OccrayError("a photo is a path, a file's bytes, a Pillow image or a (height, width, 3) uint8 RGB array.")
