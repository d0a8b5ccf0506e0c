"""Failures that the user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class OccrayError(Exception):
    """Its message is one line that names the cause and the remedy."""


def unknown_name(kind: str, name: object, known: Iterable[str]) -> OccrayError:
    known = list(known)
    nearest = get_close_matches(str(name).lower(), known, n=1)
    remedy = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(known)}."
    return OccrayError(f"unknown {kind} {name!r}; {remedy}")
