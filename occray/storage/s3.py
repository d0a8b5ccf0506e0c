"""Locations in S3, or in a server like it at AWS_ENDPOINT_URL."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from occray.storage.lease import Lease
from occray.storage.location import Listed, Location

_ERRORS = {  # by HTTP status
    403: (errno.EACCES, "S3 refused access; check this machine's AWS credentials"),
    404: (errno.ENOENT, "S3 has no such bucket or file"),
    409: (errno.EEXIST, "another command wrote it first"),
    412: (errno.EEXIST, "another command wrote it first"),
    507: (errno.ENOSPC, "No space left in S3"),
}


@dataclass(frozen=True)
class InS3(Location):
    bucket: str
    key: str

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}".rstrip("/")

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.bucket, f"{self.key}/{name}".lstrip("/"))

    @property
    def parent(self) -> Self:
        return type(self)(self.bucket, self.key.rpartition("/")[0])

    def is_file(self) -> bool:
        with suppress(FileNotFoundError):
            return bool(self.key and self.request("head_object"))
        return False

    def files(self) -> dict[str, Listed]:
        prefix = (self / "").key
        with self._client() as client:
            pages = client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=prefix, Delimiter="/")
            found = {each["Key"].removeprefix(prefix): each for page in pages for each in page.get("Contents", [])}
        return {name: Listed(each["Size"], each["ETag"]) for name, each in found.items() if name[:1] not in ("", ".")}

    def read(self, offset: int = 0) -> bytes:
        # From one byte earlier, because a range that begins at the end is an error.
        with self._client():
            answer = self.request("get_object", **({"Range": f"bytes={offset - 1}-"} if offset else {}))
            return answer["Body"].read()[bool(offset) :]

    def write(self, content: bytes) -> None:
        self.request("put_object", Body=content)

    def append(self, content: bytes) -> None:
        self.write(self.read() + content)

    def delete(self) -> None:
        self.request("delete_object")

    def download(self, file: Path) -> None:
        with self._client() as client, file.open("wb") as opened:
            client.download_fileobj(self.bucket, self.key, opened)

    def upload(self, file: Path) -> None:
        with self._client() as client, file.open("rb") as opened:
            client.upload_fileobj(opened, self.bucket, self.key)

    @contextmanager
    def reading(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="occray-") as folder:
            self.download(Path(folder, self.name))
            yield Path(folder, self.name)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="occray-") as folder:
            yield Path(folder, self.name)
            self.upload(Path(folder, self.name))

    def held(self) -> AbstractContextManager[None]:
        return Lease((self / ".lease").request, guarding=str(self))

    def request(self, operation: str, **options: Any) -> dict[str, Any]:
        with self._client() as client:
            return getattr(client, operation)(Bucket=self.bucket, Key=self.key, **options)

    @contextmanager
    def _client(self) -> Iterator[Any]:
        try:
            yield _shared_client(frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))
        except ClientError as error:
            status, code = error.response["ResponseMetadata"].get("HTTPStatusCode"), error.response["Error"]["Code"]
            raise OSError(*_ERRORS.get(status, (errno.EIO, f"S3 answered {code}")), str(self)) from None
        except BotoCoreError as error:  # its message may repeat an endpoint's password
            cause = f"S3 cannot be used ({type(error).__name__}); check the AWS credentials and AWS_ENDPOINT_URL"
            raise OSError(errno.EIO, cause, str(self)) from None


@cache
def _shared_client(variables: frozenset[tuple[str, str]]) -> Any:
    """One for each set of AWS_ variables."""
    return boto3.Session().client("s3", config=Config(connect_timeout=10, max_pool_connections=64))
