"""Writers of the formats that `prepare` reads, from {path: bytes}. A path's folder is its identity."""

import gzip
import io
import struct
import tarfile
import zipfile
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from occray.data.sources import open_source
from occray.data.sources.recordio import MAGIC


def write_folder(path, files):
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)
    return path


def write_zip(path, files, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return path


def write_tar(path, files, layout=tarfile.PAX_FORMAT, gzipped=False):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=layout) as archive:
        for name, content in files.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    path.write_bytes(gzip.compress(buffer.getvalue(), mtime=0) if gzipped else buffer.getvalue())
    return path


ARCHIVES = {
    "stored.zip": write_zip,
    "deflated.zip": partial(write_zip, method=zipfile.ZIP_DEFLATED),
    "bzip2.zip": partial(write_zip, method=zipfile.ZIP_BZIP2),
    "lzma.zip": partial(write_zip, method=zipfile.ZIP_LZMA),
    "pax.tar": write_tar,
    "gnu.tar": partial(write_tar, layout=tarfile.GNU_FORMAT),
    "pax.tar.gz": partial(write_tar, gzipped=True),
}


def write_recordio(path, labelled, classic=False, indexed=True):
    """`labelled` is a list of (label, bytes)."""
    if classic:
        images = [struct.pack("<If16x2f", 2, 0, label, 1) + content for label, content in labelled]
        payloads = [struct.pack("<If16x2f", 2, 0, len(images) + 1, len(images) + 2), *images]
        payloads.append(struct.pack("<If16x2f", 2, 0, 1, len(images) + 1))
    else:
        payloads = [struct.pack("<If16x", 0, label) + content for label, content in labelled]
    content, lines = b"", []
    for key, payload in enumerate(payloads):
        lines.append(f"{key}\t{len(content)}\n")
        content += _frames(payload)
    path.write_bytes(content)
    path.with_suffix(".idx").unlink(missing_ok=True)
    if indexed:
        path.with_suffix(".idx").write_text("".join(reversed(lines)))
    return path


def _frames(payload):
    cuts = [at for at in range(0, len(payload), 4) if payload[at : at + 4] == MAGIC]
    parts = [payload[start + 4 : end] for start, end in zip([-4, *cuts], [*cuts, len(payload)], strict=True)]
    kinds = [1, *[2] * (len(parts) - 2), 3] if cuts else [0]
    return b"".join(
        MAGIC + struct.pack("<I", kind << 29 | len(part)) + part + bytes(-len(part) % 4)
        for kind, part in zip(kinds, parts, strict=True)
    )


def write_parquet(path, files, **options):
    images = [{"bytes": content, "path": name} for name, content in files.items()]
    pq.write_table(pa.table({"image": images, "label": [name.split("/")[-2] for name in files]}), path, **options)
    return path


def records_of(path):
    source = open_source(path)
    return sorted(source.records(range(source.size)))


def faces_of(store):
    """Each face's identity and bytes, in the store's order."""
    names = store.table("identities.arrow")["name"].take(store.identity).to_pylist()
    return list(zip(names, store.read(np.arange(len(names))).to_pylist(), strict=True))
