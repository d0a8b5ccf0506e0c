"""Stores and runs live on a disk, on a shared mount or in S3."""

import re
from pathlib import Path

from occray.errors import OccrayError
from occray.storage.cache import cache_folder, mirror
from occray.storage.disk import OnDisk
from occray.storage.location import Location
from occray.storage.paths import is_url, output_path

Place = str | Path | Location  # as a user or a caller gives it


def locate(place: Place) -> Location:
    if isinstance(place, Location):
        return place
    if not is_url(place):
        return OnDisk(Path(place).expanduser().resolve())
    parts = re.fullmatch(r"s3://?([\w.-]+)(/[^?]*)?", str(place), re.IGNORECASE)
    if not parts:  # not repeated, since it may hold a password
        raise OccrayError("the only URLs that occray takes are s3://BUCKET/PATH; credentials go in AWS_ variables.")
    from occray.storage.s3 import InS3  # boto3 is slow to import

    return InS3(parts[1], "/".join(filter(None, (parts[2] or "").split("/"))))


def locate_output(place: Place) -> Location:
    """A folder to write into."""
    location = locate(place)
    if isinstance(location, OnDisk):
        output_path(location.path)
    if location.is_file():
        raise OccrayError(f"{location} is a file; give a folder.")
    return location


def as_given(location: Location) -> Path | str:
    """What a caller would pass in for it."""
    return location.path if isinstance(location, OnDisk) else str(location)


def local_copy(place: Place) -> Path:
    """A local path as it is. For S3, a cached copy of the file, or of the files directly in the folder."""
    location = locate(place)
    if isinstance(location, OnDisk):
        return location.path if isinstance(place, Location) else Path(place).expanduser()
    if location.is_file():
        folder = cache_folder(location.parent)
        mirror(location.parent, folder, location.name.__eq__)
        return folder / location.name
    if not location.files():
        raise OccrayError(f"{location} does not exist; check the bucket and the path.")
    mirror(location, cache_folder(location))
    return cache_folder(location)
