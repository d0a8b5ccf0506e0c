"""A model put to use on raw photos. It imports neither Ray nor DALI."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from occray.data.drawn_faces import draw_face
from occray.data.files import UnreadableImageError
from occray.data.images import network_input
from occray.data.photos import Aligner
from occray.errors import OccrayError
from occray.evaluation.request import DEFAULT_FAR
from occray.evaluation.search import BLOCK_SCORES
from occray.evaluation.views import BATCH_SIZE, embed_pixels, to_unit_length
from occray.inference.answers import Match, Threshold, Verdict
from occray.inference.embedder import open_model
from occray.inference.embeddings import SUFFIX, Embeddings
from occray.inference.photos import Photo, Photos
from occray.storage import local_copy

SAME_MODEL = 0.999  # least cosine between two signatures

Embedded = list[np.ndarray | str]  # for each photo, its embedding or why it has none


class Recognizer:
    """`model` is a run folder or an ONNX file.

    With `align=None`, squares of up to 128 px are taken as aligned crops, and in all other photos the main face is
    found and aligned. True looks for it in every photo, and False takes every square as it is.
    """

    def __init__(self, model: str | Path, align: bool | None = None) -> None:
        self._name, self.embedder, self.aligner = model, open_model(model), Aligner(align)

    def embed(self, photos: Photo | Iterable[Photo]) -> np.ndarray:
        """(photos, embedding), each of unit length. A photo without a face is an error that names it."""
        return self.embeddings(photos).whole().vectors

    def verify(self, a: Photo, b: Photo, far: float | None = None, threshold: float | None = None) -> Verdict:
        """Whether two photos show one person. `far` is the share of strangers to let pass, by default 0.001."""
        chosen, photos = self._threshold(far, threshold, comparisons=1), Photos([a, b])
        if len(photos) != 2:
            raise OccrayError(f"verify compares two photos, and these are {len(photos):,}; give two files.")
        cosine = _cosine(*self.embeddings(photos).whole().vectors)
        return Verdict(cosine > chosen.cosine, cosine, chosen)

    def identify(
        self,
        photos: Photo | Iterable[Photo],
        gallery: str | Path | Embeddings,
        far: float | None = None,
        threshold: float | None = None,
    ) -> list[Match]:
        """Who each photo shows. `far` is the share of strangers that may get a name, whatever the gallery's size.

        `gallery` is a folder or an archive with a folder or a photo for each person, its `embeddings`, or their file.
        """
        self._threshold(far, threshold, comparisons=1)  # a mistake shows before the work
        found, gallery = Photos(photos), self._enrolled(gallery)
        chosen, probes = self._threshold(far, threshold, len(gallery.names)), self.embeddings(found)
        matches = {name: Match(name, chosen, problem=reason) for name, reason in probes.rejected.items()}
        blocks = np.array_split(probes.vectors, 1 + len(probes.names) * len(gallery.names) // BLOCK_SCORES)
        nearest = np.concatenate([(block @ gallery.vectors.T).argmax(axis=1) for block in blocks])
        for name, vector, row in zip(probes.names, probes.vectors, nearest.tolist(), strict=True):
            cosine = _cosine(vector, gallery.vectors[row])
            person = gallery.people[row] if cosine > chosen.cosine else None
            matches[name] = Match(name, chosen, person, cosine, gallery.names[row])
        return [matches[name] for name in found.names]

    def embeddings(self, photos: Photo | Iterable[Photo] | Photos) -> Embeddings:
        """With their names. A photo without a face is listed, and the others go on."""
        photos = photos if isinstance(photos, Photos) else Photos(photos)
        batches = number_ranges(len(photos), BATCH_SIZE)
        return self.gather(photos, self.embedder.side_by_side(partial(self.embed_some, photos), batches))

    def embed_some(self, photos: Photos, numbers: Sequence[int]) -> Embedded:
        results: Embedded = []
        for number in numbers:
            try:
                results.append(network_input(self.aligner(photos.open(number)), self.embedder.image_size))
            except UnreadableImageError as error:
                results.append(str(error))
        vectors = iter(self._embed_faces([face for face in results if not isinstance(face, str)]))
        return [each if isinstance(each, str) else next(vectors) for each in results]

    def gather(self, photos: Photos, parts: Iterable[Embedded]) -> Embeddings:
        results = [result for part in parts for result in part]
        kept = [number for number, result in enumerate(results) if not isinstance(result, str)]
        names, people = ([column[number] for number in kept] for column in (photos.names, photos.people))
        vectors = np.array([results[number] for number in kept], np.float32).reshape(-1, len(self._signature))
        rejected = {name: why for name, why in zip(photos.names, results, strict=True) if isinstance(why, str)}
        return Embeddings(names, people, vectors, rejected, self._signature)

    def _embed_faces(self, faces: list[np.ndarray]) -> np.ndarray:
        batches = (np.stack(faces[each.start : each.stop]) for each in number_ranges(len(faces), BATCH_SIZE))
        return to_unit_length(embed_pixels(self.embedder.embed, batches, mirror=True)) if faces else np.empty(0)

    @cached_property
    def _signature(self) -> np.ndarray:
        return self._embed_faces([network_input(draw_face(0, 1), self.embedder.image_size)])[0]

    def _enrolled(self, gallery: str | Path | Embeddings) -> Embeddings:
        if not isinstance(gallery, Embeddings):
            saved = str(gallery).lower().endswith(SUFFIX)
            gallery = Embeddings.load(local_copy(gallery)) if saved else self.embeddings(gallery).whole()
        if gallery.signature.shape != self._signature.shape or gallery.signature @ self._signature < SAME_MODEL:
            raise OccrayError(f"the gallery was embedded by another model than {self._name}; embed it again.")
        return gallery if gallery.names else gallery.whole()

    def _threshold(self, far: float | None, cosine: float | None, comparisons: int) -> Threshold:
        """A stranger has a chance with each photo of a gallery, so those share the FAR."""
        if cosine is not None:
            if far is not None or not -1 <= cosine <= 1:
                raise OccrayError("give either --threshold, a cosine from -1 to 1, or --far.")
            return Threshold(cosine)
        far = DEFAULT_FAR if far is None else far
        if not 0 < far <= 0.3:
            raise OccrayError(f"the FAR is {far}; give a share above 0 and up to 0.3, such as 0.001.")
        if not (calibration := self.embedder.calibration):
            raise OccrayError(
                f"{self._name} has no stored threshold; give --threshold, such as one that `occray eval` prints."
            )
        return Threshold(calibration.threshold(far / comparisons), far, not calibration.measures(far / comparisons))


def number_ranges(count: int, each: int) -> list[range]:
    return [range(first, min(first + each, count)) for first in range(0, count, each)]


def _cosine(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.clip(first @ second, -1, 1))  # rounding can take unit vectors' product past 1
