"""What a store holds, in figures and words. Names from users' files are quoted, so that they stay text."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import TypedDict

import numpy as np

from occray.data.attribute_names import OCCLUDING, UNKNOWN
from occray.data.attributes import imbalance_table, read_attributes
from occray.data.store import DUPLICATES, IDENTITIES, PREDICTED_ATTRIBUTES, REJECTED, Store
from occray.errors import OccrayError

SHOWN = 10
_BAR_WIDTH = 40


class Summary(TypedDict):
    images: int
    identities: int
    image_size: int | None
    faces_per_identity: dict[str, float]  # least, median, mean and most
    attributes: dict[str, dict[str, int]]  # with, without and unknown
    rejected: dict[str, int]  # by reason
    duplicates: int


def summarise(store: Store) -> Summary:
    faces_of, labels = np.bincount(store.identity), read_attributes(store)
    measures = {"least": np.min, "median": np.median, "mean": np.mean, "most": np.max}
    values = {"with": 1, "without": 0, "unknown": UNKNOWN}
    reasons = Counter(re.sub(":.*", "", each["reason"]) for each in listed(store, REJECTED))
    return Summary(
        images=store.manifest.images,
        identities=store.manifest.identities,
        image_size=store.manifest.image_size,
        faces_per_identity={name: measure(faces_of).item() for name, measure in measures.items()},  # type: ignore[operator]
        attributes={
            name: {word: int((column == value).sum()) for word, value in values.items()}
            for name, column in zip(OCCLUDING, labels.T, strict=True)
        },
        rejected=dict(reasons.most_common()),
        duplicates=store.manifest.duplicates,
    )


def summary_lines(store: Store, summary: Summary, location: object) -> Iterator[str]:
    """`location` is the store as its user knows it."""
    size = f"{side}×{side} pixels" if (side := summary["image_size"]) else "several sizes"
    yield f"{location}: {summary['images']:,} faces of {summary['identities']:,} identities, {size}"

    faces_of = np.bincount(store.identity)
    largest = store.table(IDENTITIES)["name"][faces_of.argmax()].as_py()
    spread = ", ".join(f"{name} {round(value, 1):,}" for name, value in summary["faces_per_identity"].items())
    yield f"\nFaces per identity: {spread} ({largest!r})"
    yield from _histogram(faces_of)

    if any(counts["unknown"] < summary["images"] for counts in summary["attributes"].values()):
        yield "\nAttributes, " + ("with predicted ones:" if (store.path / PREDICTED_ATTRIBUTES).exists() else "given:")
        yield imbalance_table(read_attributes(store))
    else:
        yield "\nNo attributes; `occray prepare --attributes` or `occray label` adds them."

    reasons = "; ".join(f"{reason} ({count:,})" for reason, count in summary["rejected"].items())
    yield f"\nReasons for rejecting: {reasons}" if reasons else "\nNo image was rejected."
    yield from fault_lines(store, location)


def fault_lines(store: Store, location: object) -> Iterator[str]:
    if count := store.manifest.rejected:
        yield f"Rejected images: {count:,}, listed in {location}/{REJECTED}"
        yield from (f"  {each['path']!r}: {each['reason']}" for each in islice(listed(store, REJECTED), SHOWN))
    if count := store.manifest.duplicates:
        yield f"Images under more than one identity: {count:,}, listed in {location}/{DUPLICATES}"
        yield from ("  " + " = ".join(map(repr, e["paths"][:3])) for e in islice(listed(store, DUPLICATES), SHOWN))


def listed(store: Store, file: str) -> Iterator[dict]:
    """The lines of REJECTED or DUPLICATES."""
    with (store.path / file).open() as lines:
        try:
            yield from map(json.loads, lines)
        except ValueError:
            raise OccrayError(f"{store.path / file} is damaged; prepare the store again.") from None


def _histogram(faces_of: np.ndarray) -> Iterator[str]:
    """Of identities with 1 face, 2–3, 4–7 and so on."""
    powers = np.log2(faces_of).astype(int)
    counts = np.bincount(powers)
    for power in range(powers.min(), len(counts)):
        span = f"{2**power:,}–{2 ** (power + 1) - 1:,}" if power else "1"
        yield f"{span:>14}{counts[power]:>12,}  {'█' * -(-_BAR_WIDTH * counts[power] // counts.max())}".rstrip()
