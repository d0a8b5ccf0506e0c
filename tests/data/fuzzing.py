"""Damage valid files at random, and hold each reader to a message or the right result.

The tests run a few cases. For a long run: python -m tests.data.fuzzing CASES
"""

import faulthandler
import random
import struct
import sys
import tarfile
import tempfile
import unicodedata
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from occray.data.alignment import TEMPLATE
from occray.data.attribute_files import match_attributes, read_attribute_files
from occray.data.exclusions import excluded_identities
from occray.data.files import open_tree
from occray.data.landmark_files import read_landmarks
from occray.data.sources import open_sources
from occray.data.sources.lists import read_identity_list
from occray.data.sources.recordio import MAGIC
from occray.errors import OccrayError
from tests.data.formats import ARCHIVES, records_of, write_folder, write_parquet, write_recordio

FILES = {"ann/1.jpg": b"one" * 30, "ann/2.jpg": MAGIC * 2 + b"two", "Zoë/3.jpg": b"3", f"{'b' * 110}/4.jpg": b"four"}
SHORT = dict(list(FILES.items())[:3])
_WORDS = [b"\0" * 4, b"\xff" * 4, b"\xff\xff\xff\x7f", MAGIC, b"PK\5\6", "²".encode(), "٣".encode(), b"9" * 30]
_WORDS += [b"\n", b"\r", b"\t", b",", b";", b" ", b'"', b"/", b".", b"#", b"-", b"nan", b"1e99", b"\xef\xbb\xbf"]


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        at, length, word = rng.randrange(len(content) + 1), rng.choice([1, 4, 30, 512]), rng.choice(_WORDS)
        start, end, replacement = rng.choice(
            [
                *[(at, at + 1, rng.randbytes(1))] * 2,
                *[(at, at + len(word), word)] * 2,
                (at, at, word),
                (at, at + length, b""),
                (at, at + length, bytes(length)),
                (at, at, content[at : at + length]),
                (at, len(content), b""),
            ]
        )
        content[start:end] = replacement
    return bytes(content)


# Each of these writes a valid file, and gives it with a function that reads and judges it.


def _archive(name, folder):
    def check():
        tree = open_tree(file)
        found = {name: tree.read(name) for name in tree.listing()}
        # A plain tar has no checksum of bytes or long names, so its damage can only be read as tarfile reads it.
        assert found == FILES or (name.endswith(".tar") and found == _by_tarfile(file))

    file = ARCHIVES[name](folder / name, FILES)
    if name.endswith(".tar"):
        file.write_bytes(file.read_bytes().rstrip(b"\0").ljust(7168, b"\0"))  # less padding to waste cases on
    return file, check


def _by_tarfile(file):
    with tarfile.open(file) as archive:
        files = {each.name.partition("\0")[0]: archive.extractfile(each).read() for each in archive if each.isfile()}
    visible = {name.removeprefix("./").lstrip("/"): content for name, content in files.items()}
    return {name: content for name, content in visible.items() if "/." not in f"/{name}" and name[-1:] not in "/"}


def _recordio(classic, indexed, damage, folder):
    def check():
        found = [(record.identity, record.content) for record in records_of(file)]
        assert found == _by_plain_reading(file.read_bytes())

    file = write_recordio(folder / "train.rec", list(enumerate(FILES.values())), classic, indexed)
    return file.with_suffix(damage), check


def _by_plain_reading(content):
    """RecordIO has no checksum either. This follows MXNet's reader, from the first byte to the last."""
    found, payload = [], b""
    while content:
        magic, word = struct.unpack_from("<4sI", content)
        kind, length = word >> 29, word & (2**29 - 1)
        assert magic == MAGIC
        assert len(content) >= 8 + length
        payload += MAGIC * (kind > 1) + content[8 : 8 + length]
        content = content[8 + length + -length % 4 :]
        if kind in (0, 3):
            (flag,) = struct.unpack_from("<I", payload)
            if image := payload[24 + 4 * flag :]:
                (label,) = struct.unpack_from("<f", payload, 24 if flag else 4)
                found.append((str(int(label)) if label >= 0 else "", image))
            payload = b""
    assert not payload
    return found


def _parquet(folder):
    def check():
        assert [record.content for record in records_of(file)] == list(FILES.values())

    file = write_parquet(folder / "faces.parquet", FILES, row_group_size=2, write_page_checksum=True)
    return file, check


def _identity_list(folder):
    def check():
        listed, text = read_identity_list(file), file.read_text("utf-8")
        for image, identity in zip(listed.images, listed.identities, strict=True):
            assert any(_bare(image) in line and _bare(identity) in line for line in map(_bare, text.split("\n")))
        records_of(file)

    file = write_folder(folder, SHORT) / "list.csv"
    file.write_text("3\npath,identity\n" + "".join(f"{name},{name[:3]}\n" for name in SHORT))
    return file, check


def _bare(text):
    return unicodedata.normalize("NFD", "".join(text.replace('"', "").replace("\\", "/").split()))


def _landmarks(folder):
    def check():
        points = read_landmarks(file).of(list(SHORT))
        assert (np.isfinite(points).all(axis=(1, 2)) | np.isnan(points).all(axis=(1, 2))).all()

    file = folder / "landmarks.txt"
    file.write_text("".join(f"{name} {' '.join(map(str, TEMPLATE.round().ravel()))}\n" for name in SHORT))
    return file, check


def _attributes(folder):
    def check():
        assert set(np.ravel(list(match_attributes(read_attribute_files([file]), list(SHORT)).values()))) <= {-1, 0, 1}

    file = folder / "attributes.txt"
    file.write_text("3\nBangs Eyeglasses\n" + "".join(f"{name} 1 -1\n" for name in SHORT))
    return file, check


def _exclusions(folder):
    def check():
        assert excluded_identities(file, sources) <= {"ann", "Zoë"}

    sources, file = open_sources([write_folder(folder / "faces", SHORT)]), folder / "exclude.csv"
    file.write_text("number,identity\n1,ann\n2,Zoë\n")
    return file, check


READERS = {
    **{name: partial(_archive, name) for name in ARCHIVES},
    "classic.rec": partial(_recordio, True, True, ".rec"),
    "flat.rec": partial(_recordio, False, True, ".rec"),
    "no-index.rec": partial(_recordio, True, False, ".rec"),
    "train.idx": partial(_recordio, True, True, ".idx"),
    "parquet": _parquet,
    "identities": _identity_list,
    "landmarks": _landmarks,
    "attributes": _attributes,
    "exclusions": _exclusions,
}


def fuzz(reader, cases, folder, before_each=lambda: None):
    """How many damaged files were read, and how many refused."""
    file, check = READERS[reader](folder)
    check()
    whole, outcomes = file.read_bytes(), Counter()
    for case in range(cases):
        before_each()
        file.write_bytes(damaged(whole, random.Random(case)))
        try:
            check()
            outcomes["read"] += 1
        except OccrayError as error:
            assert "\n" not in str(error)  # noqa: PT017
            outcomes["refused"] += 1
        except Exception as error:
            error.add_note(f"{reader}, case {case}")
            raise
    return outcomes


if __name__ == "__main__":
    for reader in sys.argv[2:] or READERS:
        with tempfile.TemporaryDirectory() as folder:
            watchdog = partial(faulthandler.dump_traceback_later, 10, exit=True)
            print(reader, dict(fuzz(reader, int(sys.argv[1]), Path(folder), watchdog)), flush=True)
