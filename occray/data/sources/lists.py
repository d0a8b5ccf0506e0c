"""A list or CSV of image and identity, such as CelebA's identity file."""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from occray.data.archives import MISSING
from occray.data.files import FileTree, Folder
from occray.data.images import is_image_name
from occray.data.names import ABSENT, find_images, slashed
from occray.data.sources.base import identity_column, identity_name
from occray.data.sources.image_files import ImageFiles
from occray.data.text import Row, check_count, iter_rows, titles_and_body, trimmed
from occray.errors import OccrayError

_PATHS_TRIED = 200


@dataclass(frozen=True)
class IdentityList:
    path: Path
    images: list[str]
    identities: list[str]

    def beside_itself(self) -> ImageFiles:
        """Its paths count from its own folder. If they lead nowhere, the images are looked for below that."""
        folder = Folder(self.path.parent)
        if (folder.members_of(self.images[:: -(-len(self.images) // _PATHS_TRIED)])[:, 0] < 0).all():
            return self.within(folder, *folder.scan())
        names, identities = self._sorted(self.images)
        return ImageFiles(folder, names, folder.members_of(names), identities, other_files=0)

    def within(self, tree: FileTree, files: list[str], members: np.ndarray) -> ImageFiles:
        """`files` and `members` are the tree's `scan`."""
        if not (images := list(filter(is_image_name, files))):
            raise OccrayError(
                f"{self.path} lists {self.images[0]!r}, but {tree.path} holds no images; "
                "give the images' folder or archive as the source, and the list as --identities."
            )
        found = find_images(self.path, self.images, images).tolist()
        pairs = zip(self.images, found, strict=True)
        names, identities = self._sorted([listed if at == ABSENT else images[at] for listed, at in pairs])
        row_of = {name: row for row, name in enumerate(files)}
        rows = np.array([row_of.get(name, ABSENT) for name in names])
        members = np.where(rows[:, None] == ABSENT, MISSING, members[rows])
        return ImageFiles(tree, names, members, identities, other_files=len(files) - int((rows != ABSENT).sum()))

    def _sorted(self, names: list[str]) -> tuple[list[str], list[str]]:
        identity_of: dict[str, str] = {}
        for name, identity in zip(names, self.identities, strict=True):
            if identity_of.setdefault(name, identity) != identity:
                raise OccrayError(
                    f"{self.path} gives {name!r} both to {identity_of[name]!r} and to {identity!r}; keep one row."
                )
        names = sorted(identity_of)
        return names, [identity_of[name] for name in names]


def read_identity_list(path: Path, content: bytes | None = None) -> IdentityList:
    titles, first, body = titles_and_body(iter_rows(path, _is_listed, content), _has_image)
    if not first:
        raise OccrayError(f"{path} has no rows of an image, with its extension, and an identity; is it the right file?")
    image_at, identity_at, width = _columns(path, titles, trimmed(first))
    images, identities = [], []
    for line, cells in body:
        if len(cells) <= max(image_at, identity_at) or not is_image_name(cells[image_at]) or any(cells[width:]):
            raise OccrayError(
                f"{path}, line {line}: expected an image in column {image_at + 1} and an identity in column "
                f"{identity_at + 1} of {width}; put a name that holds the separator in quotes."
            )
        images.append(slashed(cells[image_at]))
        identities.append(sys.intern(identity_name(cells[identity_at])))
    check_count(path, titles, len(images))
    return IdentityList(path, images, identities)


def _columns(path: Path, titles: list[Row], first: list[str]) -> tuple[int, int, int]:
    """Those of the image and the identity, and how many there are."""
    image_at = next(column for column, cell in enumerate(first) if is_image_name(cell))
    header = titles[-1][1] if titles and len(titles[-1][1]) >= len(first) else []
    named = identity_column(path, [name * (column != image_at) for column, name in enumerate(header)])
    others = [column for column, cell in enumerate(first) if cell and column != image_at]
    if named is not None:
        return image_at, named, len(header)
    if len(others) == 1:
        return image_at, others[0], len(first)
    raise OccrayError(
        f"{path} has {len(others)} columns beside the image, as in {first!r:.100}; keep one, "
        "or name the right one 'identity' in a header. Put a name that holds the separator in quotes."
    )


def _has_image(cells: list[str]) -> bool:
    return any(map(is_image_name, cells))


def _is_listed(cells: list[str]) -> bool:
    return len(cells) > 1 and _has_image(cells)
