"""From a request to a protocol that is ready to score any model."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Protocol

import numpy as np

from occray.data.cache import open_store
from occray.data.files import open_tree
from occray.data.photos import Aligner
from occray.data.store import MANIFEST, Store
from occray.errors import OccrayError
from occray.evaluation.outcome import Outcome
from occray.evaluation.protocols.attribute_study import AttributeStudy
from occray.evaluation.protocols.identification import Identification
from occray.evaluation.protocols.ijb import Ijb
from occray.evaluation.protocols.verification import Verification
from occray.evaluation.request import OPTIONS, Request
from occray.evaluation.sets.bin_file import read_bin
from occray.evaluation.sets.cfp import is_cfp, read_cfp
from occray.evaluation.sets.face_table import read_face_table, value_key
from occray.evaluation.sets.ijb import is_ijb, read_ijb
from occray.evaluation.sets.pair_list import read_pair_list, required_images
from occray.evaluation.sets.pairs import Pairs, draw_pairs, without_repeats
from occray.evaluation.sets.sources import Files, Source, Stored, encoded_faces, warped_faces
from occray.evaluation.views import Embed, Faces
from occray.occlusion.cutouts import read_occluders
from occray.occlusion.drawn import drawn_occluders
from occray.storage import local_copy, locate

DRAWN_PAIRS = 6000


class Scorer(Protocol):
    def score(self, embed: Embed) -> Outcome: ...


def open_protocol(request: Request, rows_of: Callable[[Store], np.ndarray]) -> tuple[Scorer, Source | None]:
    """The protocol, and the source of its faces. `rows_of` says which rows of a store may be used."""
    if is_bin(request.pairs):
        request.refuse("a .bin, which holds its own images", but=("protocol", *{*OPTIONS["pairs"]} - {"landmarks"}))
        request.checked_protocol("pairs")
        pairs, encoded = read_bin(file := _path(request.pairs))
        first_places = np.unique(pairs.faces, return_index=True)[1]
        return _verification(request, encoded_faces(file, encoded, first_places, Aligner(request.align)), pairs), None
    if not request.images:
        raise OccrayError("there are no faces to score on; give --images, or a .bin as --pairs.")
    protocol = request.checked_protocol("ijb" if is_ijb(Path(request.images).expanduser()) else "pairs")
    if protocol == "ijb":
        return _ijb(_path(request.images)), None
    source = _source(request, rows_of)
    if protocol == "attributes":
        return AttributeStudy(
            source.everyone(), source.attributes([*map(_path, request.attributes)]), request.seed
        ), source
    if protocol == "identification":
        return _identification(request, source), source
    return _verification(request, *_faces_and_pairs(request, protocol, source)), source


def is_bin(pairs: str | Path | None) -> bool:
    return str(pairs).lower().endswith(".bin")


def _source(request: Request, rows_of: Callable[[Store], np.ndarray]) -> Source:
    assert request.images
    if (locate(request.images) / MANIFEST).is_file():
        if request.align is not None or request.landmarks:
            raise OccrayError("a store's faces are aligned already; leave out --align and --landmarks.")
        store = open_store(request.images)
        return Stored(store, rows_of(store))
    landmarks = _path(request.landmarks) if request.landmarks else None
    return Files(open_tree(_path(request.images)), Aligner(request.align), landmarks)


def _faces_and_pairs(request: Request, protocol: str, source: Source) -> tuple[Faces, Pairs]:
    cfp = isinstance(source, Files) and is_cfp(source.names)
    if protocol.startswith("cfp"):
        if not (cfp and isinstance(source, Files)):
            raise OccrayError(f"{request.images} has no Protocol/Split; give CFP's whole folder or zip.")
        pairs, names = read_cfp(source.tree, source.names, protocol.removeprefix("cfp-"))
        return source.faces(names, _folders_if_people(names, pairs, level=1)), pairs
    if cfp and not (request.pairs and _path(request.pairs).is_file()):
        raise OccrayError(f"{request.images} is CFP; choose --protocol cfp-ff or cfp-fp, with no --pairs.")
    if request.pairs:
        pairs, names = read_pair_list(_path(request.pairs), source.images)
        return source.faces(names, _folders_if_people(names, pairs, level=0)), pairs
    faces = source.everyone()
    assert faces.people is not None
    if not 1 < faces.people.max() + 1 < len(faces) - 1:
        raise OccrayError(f"{request.images} has too few faces to pair; give two people with two faces each.")
    return faces, without_repeats(draw_pairs(faces.people, DRAWN_PAIRS))


def _folders_if_people(names: list[str], pairs: Pairs, level: int) -> list[str] | None:
    """The images' folders, if they bear out every label."""
    folders = np.array(["/".join(PurePosixPath(name).parts[: -1 - level]) for name in names])
    left, right = folders[pairs.faces.T]
    return folders.tolist() if np.array_equal(left == right, pairs.same) else None


def _verification(request: Request, faces: Faces, pairs: Pairs) -> Verification:
    if request.clean_only:
        return Verification(faces, pairs, None, request.seed)
    occluders = read_occluders(_path(request.occluders)) if request.occluders else drawn_occluders()
    return Verification(faces, pairs, occluders, request.seed)


def _identification(request: Request, source: Source) -> Identification:
    if not request.table:
        return Identification(source.everyone(), None, {})
    choices = dict(choice.split("=", 1) for choice in request.gallery)
    table = read_face_table(_path(request.table), [*request.by, *choices], source.images)
    chosen = [np.array(table.columns[name]) == value_key(value) for name, value in choices.items()]
    faces = source.faces(table.images, table.people or source.people_of(table.images))
    columns = {name: table.columns[name] for name in request.by}
    return Identification(faces, np.all(chosen, axis=0) if chosen else None, columns)


def _ijb(folder: Path) -> Ijb:
    lists, tree = read_ijb(folder), open_tree(folder / "loose_crop")
    names = required_images(folder / "meta", lists.names, list(tree.listing()), lambda _: str(tree.path))
    return Ijb(warped_faces(tree, names, lists.landmarks), lists)


def _path(place: str | Path | None) -> Path:
    assert place
    if not (path := local_copy(place)).exists():
        raise OccrayError(f"{path} does not exist; check the path.")
    return path.absolute()  # Ray's workers have a working directory of their own
