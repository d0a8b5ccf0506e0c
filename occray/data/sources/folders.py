"""Identity folders: ROOT/<identity>/<image>, under any wrapper folders."""

from collections import Counter
from pathlib import Path

from occray.errors import OccrayError


def identity_folders(root: Path, images: list[str]) -> list[str]:
    """Each image's identity, which is empty for one outside the identity folders."""
    images_in = Counter(map(_folder, images))
    wrapper = _wrapper(set(images_in))
    inside = {folder: folder[len(wrapper) :] for folder in images_in if len(folder) > len(wrapper)}
    if not inside:
        raise OccrayError(
            f"{root} has all its images in one folder; give each identity a folder of its own, "
            "or add --identities with a list of image and identity."
        )
    nested = [folder for folder, path in inside.items() if path.count("/") > 1]
    if sum(images_in[folder] for folder in nested) > sum(images_in[folder] for folder in inside) / 2:
        example = root / wrapper / inside[nested[0]].partition("/")[0]
        raise OccrayError(
            f"{root} has two levels of folders, as in {nested[0]!r}, and either could be the identity; give the "
            f"folders that directly hold the identity folders, such as {str(example)!r}, or add --identities."
        )
    identity_of = {folder: path.partition("/")[0] for folder, path in inside.items()}
    return [identity_of.get(_folder(image), "") for image in images]


def _folder(name: str) -> str:
    return name[: name.rfind("/") + 1]


def _wrapper(folders: set[str]) -> str:
    """The chain of folders that each hold just one folder."""
    wrapper = ""
    while True:
        children = {folder[len(wrapper) :].partition("/")[0] for folder in folders if len(folder) > len(wrapper)}
        if len(children) != 1:
            return wrapper
        wrapper += f"{children.pop()}/"
