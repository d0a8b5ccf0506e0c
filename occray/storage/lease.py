"""S3 has no lock. A holder keeps rewriting one object, and loses it by falling silent."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from uuid import uuid4

from occray.errors import OccrayError

RENEW_SECONDS, EXPIRY_SECONDS = 2.0, 20.0


class Lease:
    """Each write is conditional on the one before, so of two commands that start together only one wins."""

    def __init__(self, request: Callable[..., dict[str, Any]], guarding: str) -> None:
        self._request, self._guarding = request, guarding
        self._holder, self._released = uuid4().hex, threading.Event()
        self._renewer = threading.Thread(target=self._keep, daemon=True)

    def __enter__(self) -> None:
        try:
            self._write(self._expired())
        except FileExistsError:
            raise OccrayError(
                f"another command is writing {self._guarding}; wait for it or choose another path."
            ) from None
        self._renewer.start()

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._renewer.join()
        with suppress(OSError):  # then it expires
            self._own_version()
            self._request("delete_object")

    def _expired(self) -> str | None:
        """The version of a dead holder's lease, or None if there is none. Only the server's clock counts."""
        with suppress(FileNotFoundError):
            first = latest = self._request("head_object")
            while latest["ETag"] == first["ETag"]:
                now = parsedate_to_datetime(latest["ResponseMetadata"]["HTTPHeaders"]["date"])
                if (now - latest["LastModified"]).total_seconds() > EXPIRY_SECONDS:
                    return latest["ETag"]
                time.sleep(RENEW_SECONDS / 4)
                latest = self._request("head_object")
            raise FileExistsError
        return None

    def _keep(self) -> None:
        while not self._released.wait(RENEW_SECONDS):
            with suppress(OSError):  # an outage may pass; a lease that another has taken stays theirs
                self._write(self._own_version())

    def _own_version(self) -> str:
        """Read and not remembered, because a write may succeed although its answer is lost."""
        lease = self._request("head_object")
        if self._holder not in lease["Metadata"].values():
            raise FileExistsError
        return lease["ETag"]

    def _write(self, replacing: str | None) -> None:
        condition = {"IfMatch": replacing} if replacing else {"IfNoneMatch": "*"}
        self._request("put_object", Body=uuid4().bytes, Metadata={"holder": self._holder}, **condition)
