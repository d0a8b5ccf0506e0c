"""Where outputs may go."""

from pathlib import Path

from occray.errors import OccrayError


def output_path(path: str | Path) -> Path:
    """An absolute path, because Ray's workers have a working directory of their own."""
    if "://" in str(path):
        raise OccrayError(f"{path} is a URL; give a path on a local disk or a shared mount.")
    absolute = Path(path).expanduser().resolve()
    if "working_dir_files" in absolute.parts and "runtime_resources" in absolute.parts:
        raise OccrayError(f"{path} lies in Ray's temporary copy of the job, and would be lost; give an absolute path.")
    return absolute
