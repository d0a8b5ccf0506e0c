"""A run's folder: what is in it, and who may write it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

from occray.config import recorded_settings, to_yaml
from occray.errors import OccrayError
from occray.models.saved import MODEL_FILE
from occray.run_folder.description import read_description, write_description
from occray.run_folder.records import Records, format_records, parse_records
from occray.run_folder.resuming import FREE_ON_RESUME, check_same_data, check_same_settings
from occray.settings import Settings
from occray.storage import Place, locate
from occray.storage.disk import OnDisk
from occray.training.checkpoint import Checkpoints

FORMAT_VERSION = 1
_STOP = b" stop"


class RunFolder:
    def __init__(self, place: Place) -> None:
        self.location = locate(place)
        self.config = self.location / "config.yaml"
        self.metrics = self.location / "metrics.jsonl"
        self.model = self.location / MODEL_FILE
        self.checkpoints = Checkpoints(self.location / "checkpoints")
        self._info = self.location / "run.json"
        # Holds a token of the command that is training. By it, workers know that they see the driver's
        # folder, that no later command has taken over, and when to stop.
        self._claim, self._token = self.location / ".claim", uuid4().hex.encode()

    def __str__(self) -> str:
        return str(self.location)

    @contextmanager
    def claimed(self, settings: Settings, data_facts: dict[str, str | None], identity: str = "") -> Iterator[None]:
        """Hold the folder for a new run, or for resuming the one in it."""
        with self.location.held():
            self._drop_drafts()
            if info := self._resumable(settings, data_facts):
                self.update_info(**info | data_facts)
            else:
                self.update_info(id=identity or uuid4().hex, model_step=0, **data_facts)
            self.config.write(to_yaml(settings).encode())
            self._claim.write(self._token)
            try:
                yield
            finally:
                with suppress(OSError, OccrayError):
                    self.stop_requested()
                    self._claim.delete()

    def rewind(self) -> int:
        """Go back to the newest whole checkpoint, and return its step. The steps after it will be run again."""
        step = self.checkpoints.rewind()
        self.metrics.write(format_records(record for record in self.records() if record["step"] <= step))
        return step

    def request_stop(self, stop: bool = True) -> None:
        """The workers save a checkpoint at their next record, and end."""
        self.stop_requested()
        self._claim.write(self._token + _STOP * stop)

    def stop_requested(self) -> bool:
        """An error unless the folder is still this command's."""
        claim = self._claim.read()
        if not claim.startswith(self._token):
            raise OccrayError(f"another command has taken over {self}; leave the run to it.")
        return claim.endswith(_STOP)

    def info(self) -> dict[str, Any]:
        return read_description(self._info, FORMAT_VERSION)

    def update_info(self, **changes: Any) -> None:
        write_description(self._info, FORMAT_VERSION, self.info() | changes)

    def settings(self) -> Settings:
        with self.config.reading() as file:
            return recorded_settings(file)

    def records(self) -> Records:
        return parse_records(self.metrics.read()) if self.metrics.is_file() else []

    def _resumable(self, settings: Settings, data_facts: dict[str, str | None]) -> dict[str, Any]:
        """The description of the run to go on with, or nothing if a new one may begin."""
        info, learnt = self.info(), self.checkpoints.steps()
        if not info and (learnt or any(file.is_file() for file in (self.config, self.metrics, self.model))):
            raise OccrayError(f"{self} has files of its own, and is not a run of occray; choose another --out.")
        if not learnt and self.model.is_file():
            raise OccrayError(f"{self} has a model but no checkpoint to resume from; choose another --out.")
        if not info or not (learnt or self.config.is_file()):
            return {}
        schedule_has_no_end = settings.optimizer.schedule == "constant" and not settings.optimizer.warmup
        free = FREE_ON_RESUME | ({"train.epochs"} if schedule_has_no_end else set())
        try:
            check_same_settings(self.settings(), settings, free, self.location)
            check_same_data(info, data_facts, self.location)
        except OccrayError:
            if learnt:
                raise
            return {}
        return info

    def _drop_drafts(self) -> None:
        """A write that was killed leaves one, as large as a checkpoint."""
        if isinstance(self.checkpoints.folder, OnDisk):
            for draft in self.checkpoints.folder.path.glob(".step-*.partial"):
                shutil.rmtree(draft, ignore_errors=True)
