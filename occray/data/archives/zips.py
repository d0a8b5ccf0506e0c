"""The zip format, with zip64 (PKWARE's APPNOTE, section 4.3)."""

import bz2
import lzma
import os
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import BinaryIO

from occray.data.archives import DamageError, Member

_END = struct.Struct("<4s6xH2I2x")  # signature, members, the directory's size and offset
_END_64 = struct.Struct("<4s28x3Q")
_LOCATOR_64_BYTES = 20
# Signature, flags, method, CRC, packed size, size, lengths of name, extra and comment, offset of the local header
_ENTRY = struct.Struct("<4s4x2H4x3I3H8xI")
_LOCAL = struct.Struct("<4s22x2H")
_IN_ZIP_64 = 0xFFFFFFFF
_ENCRYPTED = -1
_UNPACK: dict[int, Callable[[bytes, int], bytes]] = {
    0: lambda packed, limit: packed,
    8: lambda packed, limit: zlib.decompressobj(-15).decompress(packed, limit),
    12: lambda packed, limit: bz2.BZ2Decompressor().decompress(packed, limit),
    14: lambda packed, limit: lzma.LZMADecompressor(lzma.FORMAT_ALONE, memlimit=2**30).decompress(
        packed[4:9] + b"\xff" * 8 + packed[9:], limit
    ),
}


def members(file: BinaryIO) -> Iterator[tuple[str, Member]]:
    count, start, end = _directory(file)
    position = file.seek(start)
    while position < end:
        entry = file.read(_ENTRY.size).ljust(_ENTRY.size)
        signature, flags, method, crc, packed, size, name_length, extra, comment, offset = _ENTRY.unpack(entry)
        rest = file.read(name_length + extra + comment)
        if _IN_ZIP_64 in (size, packed, offset):
            size, packed, offset = _widened(rest[name_length : name_length + extra], size, packed, offset)
        if signature != b"PK\1\2" or offset + packed > start or size >= 2**63:
            raise DamageError(position, "a broken entry in its directory")
        name = rest[:name_length]
        yield _decoded(name), Member(size, crc, offset, packed, _ENCRYPTED if flags & 1 else method, zlib.crc32(name))
        position, count = position + _ENTRY.size + len(rest), count - 1
    if position != end or count % 2**16:  # some writers let the count wrap round
        raise DamageError(end, "its directory lacks members")


def read(read_at: Callable[[int, int], bytes], member: Member) -> bytes:
    """`read_at` takes a length and an offset."""
    if member.method not in _UNPACK:
        raise NotImplementedError
    packed = read_after_header(read_at, member, min(member.packed_size, 2 * member.size + 1024))
    try:
        content = _UNPACK[member.method](packed, max(member.size, 1))
    except (zlib.error, lzma.LZMAError, OSError):
        raise DamageError(member.offset, "data that cannot be unpacked") from None
    if len(content) != member.size or zlib.crc32(content) != member.mark:
        raise DamageError(member.offset, "a wrong checksum")
    return content


def read_after_header(read_at: Callable[[int, int], bytes], member: Member, length: int) -> bytes:
    """The member's own header must have the name that the directory gives it."""
    signature, name_length, extra = _LOCAL.unpack(read_at(_LOCAL.size, member.offset).ljust(_LOCAL.size))
    rest = read_at(name_length + extra + length, member.offset + _LOCAL.size)
    if signature != b"PK\3\4" or zlib.crc32(rest[:name_length]) != member.name_checksum:
        raise DamageError(member.offset, "a broken header")
    return rest[name_length + extra :]


def _directory(file: BinaryIO) -> tuple[int, int, int]:
    """The number of members, and where their directory starts and ends."""
    length = file.seek(0, os.SEEK_END)
    tail_start = file.seek(max(0, length - 2**17))  # a comment of up to 64 KiB may follow
    tail = file.read()
    end = tail.rfind(b"PK\5\6", 0, max(0, len(tail) - _END.size + 4))
    if end < 0:
        raise DamageError(length, "it ends without the directory of a whole zip")
    _, count, size, start = _END.unpack_from(tail, end)
    if (wide := end - _LOCATOR_64_BYTES - _END_64.size) >= 0 and tail.startswith(b"PK\6\6", wide):
        end, (_, count, size, start) = wide, _END_64.unpack_from(tail, wide)
    if start + size != tail_start + end:
        raise DamageError(tail_start + end, "its directory is not where it says; is it one part of a split zip?")
    return count, start, start + size


def _widened(extra: bytes, *numbers: int) -> list[int]:
    """The zip64 field holds, in order, those numbers that are too large for their own."""
    while extra and extra[:2] != b"\1\0":
        extra = extra[4 + int.from_bytes(extra[2:4], "little") :]
    wide = (int.from_bytes(extra[at : at + 8], "little") for at in range(4, len(extra) - 7, 8))
    return [next(wide, 2**64) if number == _IN_ZIP_64 else number for number in numbers]


def _decoded(name: bytes) -> str:
    """The flag for UTF-8 is no guide: macOS writes UTF-8 without it."""
    text = name.decode(errors="surrogateescape")
    return text if "/" in text else text.replace("\\", "/")  # beside a slash, it is half of a Shift JIS or GBK letter
