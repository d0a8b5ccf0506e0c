"""`embed`, `verify` and `identify` in one call each. To open a model once for many calls, use a `Recognizer`."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from occray.errors import OccrayError
from occray.inference.answers import Match, Verdict
from occray.inference.embeddings import SUFFIX, Embeddings
from occray.inference.photos import Photo, Photos
from occray.inference.recognizer import Recognizer, number_ranges
from occray.storage.paths import output_path
from occray.workflows.embedding import faces_a_part, map_parts


def embed(
    model: str | Path, photos: Photo | Iterable[Photo], out: str | Path | None = None, align: bool | None = None
) -> Embeddings:
    """Embed photos, folders or archives, and write the .npz file `out`. From 50,000 photos on, Ray Data does it."""
    file = output_path(out) if out else None
    if file and (file.suffix.lower() != SUFFIX or file.is_dir()):
        raise OccrayError(f"{out} is not the name of a NumPy archive; give one that ends in {SUFFIX}.")
    found, recognizer = Photos(photos), Recognizer(model, align)
    work = partial(recognizer.embed_some, found)
    work(range(1))  # a detector, once loaded, travels with the work
    parts = number_ranges(len(found), faces_a_part(len(found)))
    embeddings = recognizer.gather(found, map_parts(recognizer.embedder, work, parts, len(found), [*found.places]))
    if not embeddings.names:
        embeddings.whole()
    if file:
        embeddings.save(file)
    return embeddings


def verify(
    model: str | Path,
    a: Photo,
    b: Photo,
    far: float | None = None,
    threshold: float | None = None,
    align: bool | None = None,
) -> Verdict:
    """Whether two photos show one person, at the model's threshold for the false accept rate `far` (0.001)."""
    return Recognizer(model, align).verify(a, b, far, threshold)


def identify(
    model: str | Path,
    photos: Photo | Iterable[Photo],
    gallery: str | Path | Embeddings,
    far: float | None = None,
    threshold: float | None = None,
    align: bool | None = None,
) -> list[Match]:
    """Who in `gallery` each photo shows. A match's `person` is None for somebody unknown."""
    return Recognizer(model, align).identify(photos, gallery, far, threshold)
