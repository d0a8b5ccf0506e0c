"""What a protocol asks a model to embed: faces, each as it is or under a cover."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from occray.data.images import network_input
from occray.errors import OccrayError
from occray.occlusion.placement import Cover

BATCH_SIZE = 32

EmbedPixels = Callable[[np.ndarray], np.ndarray]  # (n, size, size, 3) uint8 RGB -> (n, embedding)
Numbered = tuple[np.ndarray, np.ndarray]  # the numbers of some views, and their pixels or embeddings


@dataclass(frozen=True)
class Faces:
    """`load(keys[n])` is face n, aligned. Ray's tasks share `load`, and each gets only its own keys."""

    names: Sequence[str]
    keys: Sequence[Any]
    load: Callable[[Any], Image.Image]
    people: np.ndarray | None = None  # (faces,) each one's identity, if known
    places: Sequence[Path] = ()  # what a node must see to load them

    def __len__(self) -> int:
        return len(self.keys)

    def only(self, numbers: np.ndarray) -> "Faces":
        names, keys = ([column[number] for number in numbers.tolist()] for column in (self.names, self.keys))
        return replace(self, names=names, keys=keys, people=None if self.people is None else self.people[numbers])


@dataclass(frozen=True)
class Views:
    faces: Faces
    face: np.ndarray  # (views,) numbers of faces
    covers: Sequence[Cover | None]

    @classmethod
    def plain(cls, faces: Faces) -> "Views":
        return cls(faces, np.arange(len(faces)), [None] * len(faces))

    def __len__(self) -> int:
        return len(self.face)

    def picture(self, view: int) -> Image.Image:
        face, cover = self.faces.load(self.faces.keys[self.face[view]]), self.covers[view]
        return cover.on(face) if cover else face

    def parts(self, views_each: int) -> Iterator[tuple[np.ndarray, "Part"]]:
        """The views' numbers and their work. A face's views stay together, so that it is decoded once."""
        order = np.argsort(self.face, kind="stable")
        numbers: list[int] = []
        part: Part = []
        for its_views in np.split(order, np.flatnonzero(np.diff(self.face[order])) + 1):
            numbers += its_views.tolist()
            part.append((self.faces.keys[self.face[its_views[0]]], [self.covers[view] for view in its_views]))
            if len(numbers) >= views_each or numbers[-1] == order[-1]:
                yield np.array(numbers), part
                numbers, part = [], []


Part = list[tuple[Any, list[Cover | None]]]  # faces' keys, each with its covers
Embed = Callable[[Views], np.ndarray]  # to (views, embedding), not yet of unit length


def pixel_batches(load: Callable[[Any], Image.Image], part: Part, size: int) -> Iterator[np.ndarray]:
    batch = []
    for key, covers in part:
        face = load(key)
        for cover in covers:
            batch.append(network_input(cover.on(face) if cover else face, size))
            if len(batch) == BATCH_SIZE:
                yield np.stack(batch)
                batch = []
    if batch:
        yield np.stack(batch)


def embed_pixels(embed: EmbedPixels, batches: Iterable[np.ndarray], mirror: bool) -> np.ndarray:
    """With `mirror`, an embedding is the sum for a face and its mirror image."""
    parts = [embed(each) + embed(each[:, :, ::-1].copy()) if mirror else embed(each) for each in batches]
    embeddings = np.concatenate(parts)
    if not np.isfinite(embeddings).all():
        raise OccrayError("the model gives non-finite embeddings; train it again with a lower --optimizer.lr.")
    return embeddings


def embed_part(
    embed: EmbedPixels, size: int, mirror: bool, load: Callable[[Any], Image.Image], part: Part
) -> np.ndarray:
    return embed_pixels(embed, pixel_batches(load, part, size), mirror)


def embed_in_turn(embed: EmbedPixels, size: int, views: Views, mirror: bool = True) -> np.ndarray:
    """On the calling thread, for a network that is in training."""
    parts = views.parts(8 * BATCH_SIZE)
    return in_order(len(views), ((at, embed_part(embed, size, mirror, views.faces.load, part)) for at, part in parts))


def in_order(count: int, parts: Iterable[Numbered]) -> np.ndarray:
    whole = np.empty(0)
    for numbers, embeddings in parts:
        if not len(whole):
            whole = np.empty((count, embeddings.shape[1]), np.float32)
        whole[numbers] = embeddings
    return whole


def lengths(embeddings: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(embeddings, embeddings)).clip(1e-12)


def to_unit_length(embeddings: np.ndarray) -> np.ndarray:
    """In place, because they may take gigabytes."""
    embeddings /= lengths(embeddings)[:, None]
    return embeddings


def pair_cosines(unit: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(pairs,), a few at a time so that the gathered rows stay in the cache."""
    parts = zip(*(np.array_split(side, 1 + len(side) // 256) for side in (left, right)), strict=True)
    return np.concatenate([np.vecdot(unit[lefts], unit[rights]) for lefts, rights in parts])
