"""run.json and sweep.json: which format a folder has, and what it was made from."""

import json
from typing import Any

from occray.errors import OccrayError
from occray.storage.location import Location


def read_description(file: Location, format_version: int) -> dict[str, Any]:
    """Empty if there is none."""
    if not file.is_file():
        return {}
    try:
        description = json.loads(file.read())
        if description["format_version"] > format_version:
            raise OccrayError(f"{file.parent} has format {description['format_version']}; upgrade occray to open it.")
    except (ValueError, TypeError, KeyError):
        raise OccrayError(f"{file} is damaged; restore it, or choose another --out.") from None
    return description


def write_description(file: Location, format_version: int, description: dict[str, Any]) -> None:
    file.write(json.dumps(description | {"format_version": format_version}, indent=2).encode() + b"\n")
