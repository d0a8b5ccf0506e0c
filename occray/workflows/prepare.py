"""From faces as people have them to a store, on Ray Data."""

import sys
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from occray.data.attribute_files import AttributeFile, match_attributes, read_attribute_files
from occray.data.attributes import imbalance_table, read_attributes
from occray.data.cache import staged_store
from occray.data.exclusions import excluded_identities
from occray.data.landmark_files import read_landmarks
from occray.data.parts import Outcome, Part, Preparation
from occray.data.photos import NOT_ALIGNED, Aligner
from occray.data.sources import open_sources
from occray.data.sources.base import Source
from occray.data.store import IDENTITIES, MANIFEST, Manifest, Store
from occray.data.summary import fault_lines
from occray.data.writing import add_attributes, finish_store, is_finished, workspace_for
from occray.errors import OccrayError
from occray.progress import counted
from occray.storage import Place, locate_output
from occray.storage.paths import is_url

Paths = str | Path | Sequence[str | Path]

SECONDS_WORTH_RAY, SECONDS_TO_START_RAY = 3, 15  # less work for one core is done sooner without Ray
_SAMPLES, _SAMPLE_RECORDS = 8, 4


def prepare(
    source: Paths,
    store: Place,
    attributes: Paths = (),
    *,
    landmarks: Paths = (),
    align: bool | None = None,
    identities: str | Path | None = None,
    exclude: Paths = (),
) -> Manifest:
    """Check and align every image of one or several sources, and publish the usable ones as `store`.

    A source is a folder, zip or tar of identity folders, RecordIO, Parquet, or a list of image and identity. For a
    flat folder or archive, `identities` is that list. Photos are aligned by `landmarks` files, or with `align=True` by
    the face detector; `align=False` takes squares of any size as aligned. `exclude` lists identities to leave out.
    `attributes` are CelebA's or VGGFace2's files. Rejected images are listed in `store`/rejected.jsonl.

    Repeating an interrupted call resumes it. Repeating a finished one only replaces the `attributes`, if any are given.
    """
    location = locate_output(store)
    attribute_files = read_attribute_files(_paths(attributes))
    sources = open_sources(_paths(source), *_paths(identities or ()))
    excluded = frozenset(name for path in _paths(exclude) for name in excluded_identities(path, sources))
    work = Preparation(sources, Aligner(align, detect=False), _landmarks(_paths(landmarks), sources), excluded)
    with staged_store(location) as folder:
        if folder.exists() and any(folder.iterdir()):
            _check_repeated(folder, work)
            add_attributes(folder, attribute_files)
            print(f"{location} already holds these {Store(folder).manifest.images:,} faces.")
        else:
            _build(work, folder, attribute_files)
            print(*_report(work, Store(folder), location), sep="\n")
        if attribute_files:
            print(imbalance_table(read_attributes(Store(folder), predicted=False)))
        return Store(folder).manifest


def _paths(given: Paths) -> list[Path]:
    paths = [given] if isinstance(given, str | Path) else given
    if any(map(is_url, paths)):
        raise OccrayError("prepare reads its inputs from a disk or a mount, not from a URL; copy them here first.")
    return [Path(path).expanduser().absolute() for path in paths]


def _all_paths(sources: dict[str, Source]) -> list[str]:
    return [prefix + path for prefix, source in sources.items() for path in source.paths()]


def _landmarks(files: list[Path], sources: dict[str, Source]) -> dict[str, np.ndarray]:
    if not files:
        return {}
    if not (paths := _all_paths(sources)):
        raise OccrayError("--landmarks names image files, which RecordIO and Parquet do not have; use --align.")
    points = read_landmarks(files[0]).of(paths)
    for file in files[1:]:
        np.copyto(points, read_landmarks(file).of(paths), where=np.isnan(points))
    sizes = {prefix: source.size for prefix, source in sources.items() if source.has_paths}
    return dict(zip(sizes, np.split(points, np.cumsum(list(sizes.values()))[:-1]), strict=True))


def _check_repeated(folder: Path, work: Preparation) -> None:
    if not (folder / MANIFEST).is_file():
        raise OccrayError(f"{folder} exists and is not a store; choose a new or empty folder.")
    if Store(folder).manifest.source_signature != work.signature:
        raise OccrayError(f"{folder} is a store of other files or options; choose another folder, or remove it first.")
    try:
        Store(folder).check_whole()
    except OccrayError:
        raise OccrayError(f"the store {folder} is damaged; remove it, and repeat this command.") from None


def _build(work: Preparation, folder: Path, attribute_files: list[AttributeFile]) -> None:
    if folder.is_mount():
        raise OccrayError(f"{folder} is a mount point, which cannot be published whole; give a new folder inside it.")
    if attribute_files and all(source.has_paths for source in work.sources.values()):
        match_attributes(attribute_files, _all_paths(work.sources))  # a wrong file is refused before the long part
    if work.aligner.align:
        _ = work.aligner.detector  # loaded here, it travels to the workers
    seconds = {prefix: _sample(work, prefix) for prefix in work.sources}
    with workspace_for(folder) as workspace:
        parts = {part: work.folder_of(part, workspace) for part in work.parts()}
        pending = [part for part, place in parts.items() if not is_finished(place)]
        if len(pending) < len(parts):
            print(f"Resuming: {len(parts) - len(pending):,} of {len(parts):,} parts are done.")
        _write(work, workspace, pending, sum(seconds[part.prefix] * len(part.rows) for part in pending))
        finish_store(folder, list(parts.values()), work.signature, attribute_files)


def _sample(work: Preparation, prefix: str) -> float:
    """Try records from all over a source, refuse it if they are photos, and give the seconds that one takes."""
    source, seconds = work.sources[prefix], []
    outcomes: list[Outcome] = []
    if not (rows := range(source.size)):
        raise OccrayError(f"{source.path} holds no images; is it the right file?")
    for first in rows[:: max(_SAMPLE_RECORDS, -(-len(rows) // _SAMPLES))]:
        began = time.perf_counter()
        outcomes += work.outcomes(Part(prefix, rows[first : first + _SAMPLE_RECORDS]))
        seconds.append((time.perf_counter() - began) / _SAMPLE_RECORDS)
    photos = [outcome for outcome in outcomes if outcome.reason.startswith(NOT_ALIGNED)]
    if len(photos) > sum(not outcome.reason for outcome in outcomes):
        remedy = "add --align, or --landmarks FILE that lists them"
        raise OccrayError(
            f"{source.path} holds photos: {photos[0].path!r} is {photos[0].reason}; {remedy}"
            + ("." if work.aligner.align is False else "; for large squares that are aligned, add --no-align.")
        )
    return median(seconds)


def _write(work: Preparation, workspace: Path, parts: list[Part], seconds: float) -> None:
    description = f"Preparing {sum(len(part.rows) for part in parts):,} images"
    ray_is_running = "ray" in sys.modules and sys.modules["ray"].is_initialized()
    if len(parts) > 1 and seconds > SECONDS_WORTH_RAY + SECONDS_TO_START_RAY * (not ray_is_running):
        from occray.cluster.parallel import map_chunks  # Ray takes a second to import
        from occray.cluster.session import ray_session

        on_disk = [next(filter(Path.exists, (each.path, *each.path.parents))) for each in work.sources.values()]
        with ray_session():
            map_chunks(partial(work.write_on_one_core, workspace), parts, description, paths=[*on_disk, workspace])
    else:
        for part in counted(parts, len(parts), description):
            work.write(workspace, part)


def _report(work: Preparation, store: Store, location: object) -> list[str]:
    lines = [f"Stored {store.manifest.images:,} faces of {store.manifest.identities:,} identities in {location}"]
    if work.excluded:
        lines.append(f"Identities left out: {len(work.excluded):,}")
    if other_files := sum(source.other_files for source in work.sources.values()):
        lines.append(f"Files passed over, as not images or not listed: {other_files:,}")
    if len(work.sources) > 1:
        names = store.table(IDENTITIES)["name"].to_pylist()
        uses = Counter(
            name.removeprefix(prefix) for prefix in work.sources for name in names if name.startswith(prefix)
        )
        if shared := [name for name, count in uses.items() if count > 1]:
            lines.append(f"Names in several sources, kept as separate identities: {len(shared):,}, as {shared[0]!r}")
    return [*lines, *fault_lines(store, location)]
