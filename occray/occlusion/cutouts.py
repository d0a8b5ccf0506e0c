"""The user's own test occluders."""

from pathlib import Path

from PIL import Image

from occray.data.files import open_tree
from occray.data.images import is_image_name, read_image
from occray.errors import OccrayError
from occray.occlusion.placement import PLACEMENTS, Occluders


def read_occluders(path: Path) -> Occluders:
    """Cut-outs with transparency, each in a folder that is named for its kind."""
    tree = open_tree(path)
    layout = f"sort the cut-outs into folders named {', '.join(PLACEMENTS)}."
    cutouts: dict[str, list[Image.Image]] = {kind: [] for kind in PLACEMENTS}
    for name in filter(is_image_name, tree.listing()):
        kind = (path.absolute() / name).parent.name.lower()
        if kind not in cutouts:
            raise OccrayError(f"the occluder {name!r} in {path} is of no known kind; {layout}")
        cutout = read_image(tree, name, "RGBA")
        if cutout.getbbox() is None:
            raise OccrayError(f"the occluder {name!r} in {path} is wholly transparent; remove it.")
        cutouts[kind].append(cutout)
    if not any(cutouts.values()):
        raise OccrayError(f"{path} holds no occluders; {layout}")
    return Occluders(str(path), {kind: found for kind, found in cutouts.items() if found})
