"""The tar format: POSIX ustar and pax, and GNU's long names."""

import posixpath
import re
from collections.abc import Iterator
from io import BufferedIOBase

from occray.data.archives import MISSING, DamageError, Member

BLOCK = 512
_FILES, _HARD_LINK, _SYMBOLIC_LINK = b"0\x007", b"1", b"2"
_ABOUT_THE_NEXT = {b"L": b"path", b"K": b"linkpath", b"x": b"pax"}
_MOST_EXTENSION_BYTES = _MOST_PADDING_BYTES = 2**20
_MOST_MEMBER_BYTES = 2**40
_OCTAL = re.compile(rb" *([0-7]+)[ \0]*")
_PAX_RECORD = re.compile(rb"([1-9][0-9]{0,7}) ([^=]+)=")


def members(file: BufferedIOBase, mark: int) -> Iterator[tuple[str, Member]]:
    """Tar has no checksum of a member's bytes, so all get one `mark`."""
    files: dict[str, tuple[int, int]] = {}  # size and offset by name
    links: dict[str, str] = {}
    for kind, name, target, size, offset in _headers(file):
        if kind in _FILES:
            files[name] = size, offset
        elif kind in (_HARD_LINK, _SYMBOLIC_LINK):
            folder = posixpath.dirname(name) if kind == _SYMBOLIC_LINK else ""
            links[name] = posixpath.normpath(posixpath.join(folder, target))
    yield from ((name, Member(size, mark, offset)) for name, (size, offset) in files.items())
    for name, target in links.items():
        place = files.get(target) or files.get(f"./{target}")
        yield name, Member(place[0], mark, place[1]) if place else MISSING


def _headers(file: BufferedIOBase) -> Iterator[tuple[bytes, str, str, int, int]]:
    """Each member's kind, name, link target, size and offset. It only moves forward, and reads to the very end."""
    position = last_position = 0
    extended: dict[bytes, bytes] = {}
    while any(header := file.read(BLOCK)):
        if len(header) < BLOCK or _number(header[148:156]) != sum(header) - sum(header[148:156]) + 8 * ord(" "):
            raise DamageError(position, "a broken header")
        kind, offset, size = header[156:157], position + BLOCK, _number(header[124:136])
        if (given := extended.get(b"size", b"")).isdigit() and kind not in _ABOUT_THE_NEXT:
            size = int(given[:30])
        if not 0 <= size <= (_MOST_EXTENSION_BYTES if kind in _ABOUT_THE_NEXT else _MOST_MEMBER_BYTES):
            raise DamageError(position, "a member of impossible size")
        if kind == b"x":
            extended |= _pax_records(file.read(size), offset)
        elif kind in _ABOUT_THE_NEXT:
            extended[_ABOUT_THE_NEXT[kind]] = file.read(size)
        else:
            name = _text(extended.get(b"path") or header[:100])
            if header[345] and header[257:263] == b"ustar\0" and b"path" not in extended:
                name = f"{_text(header[345:500])}/{name}"
            target = _text(extended.get(b"linkpath") or header[157:257]) if kind not in _FILES else ""
            yield kind, name, target, size, offset
            extended = {}
        last_position, position = position, file.seek(offset + -(-size // BLOCK) * BLOCK)
    if len(header) < BLOCK:
        raise DamageError(last_position, "it is cut short in or after this member")
    if extended or any(file.read(_MOST_PADDING_BYTES)) or file.read(1):
        raise DamageError(position, "zeros in place of a header")


def _pax_records(content: bytes, offset: int) -> dict[bytes, bytes]:
    """Each is "LENGTH KEY=VALUE\\n"."""
    records, start = {}, 0
    while start < len(content):
        record = _PAX_RECORD.match(content, start)
        if not record or (end := start + int(record[1])) <= record.end() or content[end - 1 : end] != b"\n":
            raise DamageError(offset + start, "a broken extended header")
        records[record[2]], start = content[record.end() : end - 1], end
    return records


def _number(field: bytes) -> int:
    """Octal, or binary after a byte of 128; negative if it is neither."""
    if field[0] == 128:
        return int.from_bytes(field[1:])
    return int(digits[1], 8) if (digits := _OCTAL.fullmatch(field)) else -1


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="surrogateescape")
