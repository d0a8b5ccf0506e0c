"""The user's own occluders."""

import hashlib
from pathlib import Path

import numpy as np
from PIL import Image

from occray.data.files import open_tree
from occray.data.images import is_image_name, read_image
from occray.errors import OccrayError
from occray.occlusion.placement import PLACEMENTS, Occluders


def read_occluders(path: Path, other_kind: str | None = None) -> Occluders:
    """Cut-outs with transparency, each in a folder that is named for its kind. Any others are of `other_kind`."""
    tree = open_tree(path)
    layout = f"sort the cut-outs into folders named {', '.join(PLACEMENTS)}."
    cutouts: dict[str, list[Image.Image]] = {kind: [] for kind in PLACEMENTS}
    for name in filter(is_image_name, tree.listing()):
        folder = (path.absolute() / name).parent.name.lower()
        if not (kind := folder if folder in cutouts else other_kind):
            raise OccrayError(f"the occluder {name!r} in {path} is of no known kind; {layout}")
        cutout = read_image(tree, name, "RGBA")
        if cutout.getbbox() is None:
            raise OccrayError(f"the occluder {name!r} in {path} is wholly transparent; remove it.")
        cutouts[kind].append(cutout)
    if not any(cutouts.values()):
        raise OccrayError(f"{path} holds no occluders; {layout}")
    return Occluders(str(path), {kind: found for kind, found in cutouts.items() if found})


def layers(occluders: Occluders, count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """(count, size, size, 4): cut-outs in their places on a transparent face, every second one mirrored."""
    placed = np.stack([occluders.choose(rng).alone(size) for _ in range(count)])
    placed[::2] = placed[::2, :, ::-1]
    return placed


def fingerprint(occluders: Occluders) -> str:
    digest = hashlib.sha256()
    for kind, cutouts in occluders.cutouts.items():
        for cutout in cutouts:
            digest.update(f"{kind} {cutout.size}".encode() + cutout.tobytes())
    return digest.hexdigest()
