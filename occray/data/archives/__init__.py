"""Zip and tar, as tables of where each member lies, so that any process can read any member.

`zipfile` and `tarfile` keep an object of half a kilobyte for each member, in every process that reads one, and
`tarfile` takes a damaged header for the archive's end.
"""

from typing import NamedTuple


class Member(NamedTuple):
    size: int  # negative if there is no such file
    mark: int = 0  # changes with the bytes
    offset: int = 0
    packed_size: int = 0
    method: int = 0
    name_checksum: int = 0


MISSING = Member(-1)


class DamageError(Exception):
    """The archive does not hold together at this byte."""

    def __init__(self, offset: int, fault: str) -> None:
        super().__init__(f"at byte {offset:,} ({fault})")
