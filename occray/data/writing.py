"""From finished parts to a store: the index, the lists of rejects and duplicates, and the manifest."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from occray.atomic import exclusive, published
from occray.data import store
from occray.data.attribute_files import AttributeFile, match_attributes
from occray.data.attributes import write_given
from occray.data.parts import FACES, OUTCOMES
from occray.data.sources.base import signature_of
from occray.errors import OccrayError


class TooFewFacesError(OccrayError):
    """There is no work worth keeping."""


@contextmanager
def workspace_for(target: Path) -> Iterator[Path]:
    """A hidden folder beside the store, whose parts outlast a failure."""
    folder = target.with_name(f".{target.name}.parts")
    folder.mkdir(parents=True, exist_ok=True)
    with exclusive(folder, guarding=target):
        try:
            yield folder
        except BaseException as error:
            if isinstance(error, TooFewFacesError) or not any(folder.glob("[!.]*")):
                shutil.rmtree(folder, ignore_errors=True)  # workers may still be writing
            raise
        shutil.rmtree(folder)


def is_finished(part: Path) -> bool:
    return (part / FACES).exists() and (part / OUTCOMES).exists()


def finish_store(target: Path, parts: list[Path], signature: str, attributes: Iterable[AttributeFile] = ()) -> None:
    tables = [pa.ipc.open_file(pa.memory_map(str(part / OUTCOMES))).read_all() for part in parts]
    kept = [_kept(table) for table in tables]
    faces, rejected = pa.concat_tables(kept), pa.concat_tables(tables).filter(pc.field("reason") != "")
    identities = faces["identity"].combine_chunks().dictionary_encode()  # numbered as they first appear
    if len(identities.dictionary) < 2:
        example = "".join(f" ({each['path']!r}: {each['reason']})" for each in rejected[:1].to_pylist())
        raise TooFewFacesError(
            f"a store needs two identities with usable images, but there are {len(identities.dictionary)}, "
            f"and {len(rejected)} images were rejected{example}; mend the source."
        )
    labels, digests = identities.indices.to_numpy(), faces["digest"].to_numpy()
    duplicates = _duplicates(faces, digests, labels)
    sides = faces["side"].unique().to_pylist()
    manifest = store.Manifest(
        images=len(faces),
        identities=len(identities.dictionary),
        rejected=len(rejected),
        duplicates=len(duplicates),
        shard_images=[len(table) for table in kept if len(table)],
        image_size=sides[0] if len(sides) == 1 else None,
        fingerprint=signature_of(digests.data, labels.data),
        source_signature=signature,
    )
    with published(target) as draft:
        draft.mkdir()
        store.write_table(draft / store.INDEX, identity=identities.indices, path=faces["path"].combine_chunks())
        store.write_table(draft / store.IDENTITIES, name=identities.dictionary)
        _write_lines(draft / store.REJECTED, rejected.select(["path", "reason"]))
        _write_lines(draft / store.DUPLICATES, duplicates)
        store.write_manifest(draft, manifest)
        add_attributes(draft, list(attributes))
        for shard, part in enumerate(part for part, table in zip(parts, kept, strict=True) if len(table)):
            (part / FACES).rename(draft / store.shard_name(shard))  # last, so that a failure above loses no part


def add_attributes(folder: Path, files: list[AttributeFile]) -> None:
    if files:
        write_given(folder, match_attributes(files, store.Store(folder).table(store.INDEX)["path"].to_pylist()))


def _kept(outcomes: pa.Table) -> pa.Table:
    whole = pc.equal(outcomes["reason"], "")
    return outcomes if pc.all(whole).as_py() else outcomes.filter(whole)  # no copy of what is mapped


def _duplicates(faces: pa.Table, digests: np.ndarray, labels: np.ndarray) -> pa.Table:
    """Each image that is under more than one identity."""
    order = np.argsort(digests)
    twins = np.flatnonzero(np.diff(digests[order]) == 0)
    first, second = order[twins], order[twins + 1]
    shared = digests[first][labels[first] != labels[second]]
    groups = faces.filter(np.isin(digests, shared)).group_by("digest", use_threads=False)
    lists = groups.aggregate([("path", "list"), ("identity", "list")])
    return pa.table({"paths": lists["path_list"], "identities": lists["identity_list"]})


def _write_lines(file: Path, table: pa.Table) -> None:
    with file.open("w") as lines:
        lines.writelines(json.dumps(record) + "\n" for batch in table.to_batches(4096) for record in batch.to_pylist())
