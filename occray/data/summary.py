"""What a store holds, in words. Names from users' files are quoted, so that a terminal takes them as text."""

import json
from itertools import islice

from occray.data.store import DUPLICATES, REJECTED, Store

SHOWN = 10


def listed(store: Store, file: str, most: int | None = None) -> list[dict]:
    """The first lines of REJECTED or DUPLICATES."""
    with (store.path / file).open() as lines:
        return [json.loads(line) for line in islice(lines, most)]


def fault_lines(store: Store, location: object) -> list[str]:
    """`location` is the store as its user knows it."""
    lines = []
    if count := store.manifest.rejected:
        lines.append(f"Rejected images: {count:,}, listed in {location}/{REJECTED}")
        lines += [f"  {each['path']!r}: {each['reason']}" for each in listed(store, REJECTED, SHOWN)]
    if count := store.manifest.duplicates:
        lines.append(f"Images under more than one identity: {count:,}, listed in {location}/{DUPLICATES}")
        lines += ["  " + " = ".join(map(repr, each["paths"][:3])) for each in listed(store, DUPLICATES, SHOWN)]
    return lines
