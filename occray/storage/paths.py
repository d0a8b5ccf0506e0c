"""Where outputs may go."""

import re
from pathlib import Path

from occray.errors import OccrayError

_RAY_SESSION = re.compile(r"session_\d{4}-\d\d-\d\d_[\d_-]+|working_dir_files")


def output_path(path: str | Path) -> Path:
    """An absolute path, because Ray's workers have a working directory of their own."""
    if is_url(path):
        raise OccrayError("this output cannot go to a URL; give a path on a local disk or a shared mount.")
    absolute = Path(path).expanduser().resolve()
    if any(map(_RAY_SESSION.fullmatch, absolute.parts)):
        raise OccrayError(f"{path} lies in Ray's temporary copy of the job, and would be lost; give an absolute path.")
    return absolute


def is_url(path: object) -> bool:
    """Also one that has been through `Path`, which drops a slash."""
    return bool(re.match(r"[a-z][a-z0-9+]+:/", str(path), re.IGNORECASE))
