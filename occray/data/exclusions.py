"""Identities to leave out of a store, such as those of a test set."""

import re
from pathlib import Path

from occray.data.files import is_archive
from occray.data.sources import open_source
from occray.data.sources.base import Source, identity_column, identity_name
from occray.data.text import name_key, read_rows, trimmed
from occray.errors import OccrayError


def excluded_identities(path: Path, sources: dict[str, Source]) -> set[str]:
    """The identities, with their source's prefix, that the list at `path` names, or that the set of faces there has."""
    known = [(prefix, name) for prefix, source in sources.items() for name in source.identities() if name]
    named: dict[str, dict[str, str]] = {}  # for each spelling, the identities so named and their sources
    for prefix, name in known:
        for spelling in {name, prefix + name}:
            named.setdefault(_key(spelling), {})[prefix + name] = prefix

    listed = sorted(open_source(path).identities()) if not path.is_file() or is_archive(path) else _read(path, named)
    excluded: set[str] = set()
    for name in listed:
        found = named.get(_key(name), {})
        if name.isdecimal() and len(set(found.values())) > 1:  # each source numbers its own people
            raise OccrayError(f"{path}: {name!r} could be {min(found)!r} or {max(found)!r}; write it in that way.")
        excluded.update(found)
    if not excluded:
        example, given = "".join(min(known, default=("",))), f"names like {listed[-1]!r:.100}" if listed else "no names"
        raise OccrayError(
            f"{path} names none of the identities: it has {given}, and they are like {example!r}; "
            "mend it, or drop --exclude if the sets do not overlap."
        )
    return excluded


def _read(path: Path, named: dict[str, dict[str, str]]) -> list[str]:
    """A name on each line; or a table, with the names in its identity column or else its first."""
    rows = [trimmed(cells) for _, cells in read_rows(path, fits=lambda cells: _fit(cells, named))]
    for number, cells in enumerate(rows[:5]):
        if (column := identity_column(path, cells)) is not None:
            return [cells[column] for cells in rows[number + 1 :] if len(cells) > column]
    if unclear := next((cells for cells in rows if _fit(cells[1:], named)), None):
        raise OccrayError(f"{path} has rows such as {unclear!r:.100}; give one name a line, or a column 'identity'.")
    return [cells[0] for cells in rows]


def _fit(cells: list[str], named: dict[str, dict[str, str]]) -> bool:
    return any(_key(cell) in named for cell in cells if cell)


def _key(name: str) -> str:
    """Sets write Ann_Lee or Ann Lee, and a spreadsheet drops the zeros of 0000045."""
    return re.sub(r"(^|/)0+(?=[0-9]+$)", r"\1", name_key(identity_name(name)).replace("_", " ").strip("/"))
