"""Writing a store: shards in parallel, then the index and the manifest."""

import hashlib
import json
import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from occray.data import store
from occray.data.files import FileTree, UnreadableImageError
from occray.data.images import storable
from occray.data.sources.folders import Source
from occray.errors import OccrayError


@dataclass
class Shard:
    file: Path
    names: list[str] = field(default_factory=list)
    rejected: dict[str, str] = field(default_factory=dict)
    sizes: Counter[tuple[int, int]] = field(default_factory=Counter)
    digest: bytes = b""


def write_shard(file: Path, tree: FileTree, names: list[str]) -> Shard:
    """Decode every image, because DALI cannot skip a damaged one, and write those that are whole."""
    shard, faces = Shard(file), []
    for name in names:
        try:
            encoded, size = storable(tree.read(name))
        except UnreadableImageError as error:
            shard.rejected[name] = str(error)
            continue
        faces.append(encoded)
        shard.names.append(name)
        shard.sizes[size] += 1
    if faces:
        images = pa.array(faces, pa.large_binary())
        store.write_table(file, image=images)
        shard.digest = hashlib.sha256(images.buffers()[2]).digest()
    return shard


def finish_store(folder: Path, source: Source, shards: list[Shard], source_signature: str) -> None:
    rejected = source.rejected | {name: reason for shard in shards for name, reason in shard.rejected.items()}
    shards = [shard for shard in shards if shard.names]
    names = [name for shard in shards for name in shard.names]
    identities = sorted({source.identity_of[name] for name in names})
    if len(identities) < 2:
        example = "".join(f" ({name!r}: {reason})" for name, reason in list(rejected.items())[:1])
        raise OccrayError(
            f"a store needs two identities with usable images, but there are {len(identities)}, "
            f"and {len(rejected)} images were rejected{example}; mend the source."
        )
    for number, shard in enumerate(shards):
        shard.file.rename(folder / store.shard_name(number))

    label_of = {identity: label for label, identity in enumerate(identities)}
    labels = pa.array([label_of[source.identity_of[name]] for name in names], pa.int32())
    store.write_table(folder / store.INDEX, identity=labels, path=_text(names))
    store.write_table(folder / store.IDENTITIES, name=_text(identities))
    lines = [json.dumps({"path": name, "reason": reason}) + "\n" for name, reason in sorted(rejected.items())]
    (folder / store.REJECTED).write_text("".join(lines))

    (width, height), *other_sizes = {size for shard in shards for size in shard.sizes}
    manifest = store.Manifest(
        images=len(names),
        identities=len(identities),
        rejected=len(rejected),
        shard_images=[len(shard.names) for shard in shards],
        image_size=width if width == height and not other_sizes else None,
        fingerprint=hashlib.sha256(b"".join(s.digest for s in shards) + labels.to_numpy().tobytes()).hexdigest(),
        source_signature=source_signature,
    )
    store.write_manifest(folder, manifest)


def _text(names: list[str]) -> pa.Array:
    return pa.array([os.fsencode(name).decode(errors="backslashreplace") for name in names], pa.large_string())
