"""Identity folders: ROOT/<identity>/<image>, under any wrapper folders."""

from dataclasses import dataclass
from pathlib import Path

from occray.data.images import is_image_name
from occray.errors import OccrayError


@dataclass(frozen=True)
class Source:
    identity_of: dict[str, str]  # by image name
    rejected: dict[str, str]  # reason by image name
    other_files: int


def identity_folders(root: Path, names: list[str]) -> Source:
    images = [name for name in names if is_image_name(name)]
    if not images:
        raise OccrayError(f"{root} holds no images; give a folder or zip laid out as <identity>/<image>.")
    wrapper = _wrapper({name.rpartition("/")[0] + "/" for name in images if "/" in name})
    inside = {name: name[len(wrapper) :] for name in images if name.startswith(wrapper)}
    identity_of = {name: path.partition("/")[0] for name, path in inside.items() if "/" in path}
    if not identity_of:
        raise OccrayError(f"{root} has all its images in one folder; give each identity a folder of its own.")

    nested = [name for name in identity_of if inside[name].count("/") > 1]
    if len(nested) > len(identity_of) / 2:
        raise OccrayError(
            f"{root} has two levels of folders, as in {nested[0]!r}, and either could be the identity; "
            "give the folder that directly holds the identity folders."
        )
    rejected = {name: "not in an identity folder" for name in images if name not in identity_of}
    return Source(identity_of, rejected, other_files=len(names) - len(images))


def _wrapper(folders: set[str]) -> str:
    """The chain of folders that each hold just one folder."""
    wrapper = ""
    while True:
        children = {folder[len(wrapper) :].partition("/")[0] for folder in folders if len(folder) > len(wrapper)}
        if len(children) != 1:
            return wrapper
        wrapper += f"{children.pop()}/"
