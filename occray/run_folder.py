"""A run's folder: what is in it, and whether a command may go on with it."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from occray.atomic import exclusive, write_json, write_text
from occray.config import flatten, resolve_settings, to_yaml
from occray.data.store import Store
from occray.errors import OccrayError
from occray.models.saved import MODEL_FILE
from occray.settings import Settings
from occray.training.checkpoint import Checkpoints
from occray.training.meter import Record

FORMAT_VERSION = 1
# These change how and where a run is computed, but not what it learns.
FREE_ON_RESUME = {
    *("train.max_steps", "train.workers", "train.cpus_per_worker", "train.device", "train.precision"),
    *("train.compile", "train.checkpoint_every", "train.log_every", "train.resource_timeout"),
    *("loader.on_cpu", "validation.every"),
}


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.yaml"
        self.metrics = path / "metrics.jsonl"
        self.model = path / MODEL_FILE
        self.attention_picture = path / "attention.png"
        self.checkpoints = Checkpoints(path / "checkpoints")
        self._info = path / "run.json"

    @contextmanager
    def claimed(self, settings: Settings, store: Store, attributes: np.ndarray | None = None) -> Iterator[None]:
        """Hold the folder for a new run, or for resuming the one in it."""
        labels = None if attributes is None else hashlib.sha256(attributes.tobytes()).hexdigest()
        self.path.mkdir(parents=True, exist_ok=True)
        with exclusive(self.path, guarding=self.path):
            if self._info.exists():
                self._check_resumable(settings, store, labels)
            else:
                self._check_unused()
            data = {"store": str(store.path), "data": store.manifest.fingerprint, "attributes": labels}
            self.update_info(format_version=FORMAT_VERSION, **data)
            write_text(self.config, to_yaml(settings))
            self._forget_records_after(self.checkpoints.latest_step())
            yield

    def info(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._info.read_bytes())) if self._info.exists() else {}
        except (ValueError, TypeError):
            raise OccrayError(f"{self._info} is damaged; restore it, or choose another --out.") from None

    def update_info(self, **changes: Any) -> None:
        write_json(self._info, self.info() | changes)

    def append_record(self, record: Record) -> None:
        with self.metrics.open("a") as file:
            file.write(json.dumps(record) + "\n")
            file.flush()
            os.fsync(file.fileno())  # a checkpoint must not outlive the records before it

    def records_from(self, offset: int) -> tuple[list[dict[str, Any]], int]:
        """The whole lines from a byte offset on, and the offset after them."""
        with self.metrics.open("rb") as file:
            file.seek(offset)
            *lines, unfinished = file.read().split(b"\n")
            return [json.loads(line) for line in lines if line.strip()], file.tell() - len(unfinished)

    def _forget_records_after(self, step: int) -> None:
        """Those steps will be run again."""
        records = self.records_from(0)[0] if step and self.metrics.exists() else []
        write_text(self.metrics, "".join(json.dumps(record) + "\n" for record in records if record["step"] <= step))

    def _check_unused(self) -> None:
        for name in (self.config, self.metrics, self.model, self.checkpoints.folder):
            if name.exists():
                raise OccrayError(f"{name} exists, but {self.path} is not a run of occray; choose another --out.")

    def _check_resumable(self, settings: Settings, store: Store, labels: str | None) -> None:
        info = self.info()
        if info.get("format_version") != FORMAT_VERSION:
            raise OccrayError(f"{self.path} has format {info.get('format_version')}; upgrade occray to open it.")
        if not self.checkpoints.latest_step():
            if self.model.exists():
                raise OccrayError(f"{self.path} has a model but no checkpoint to resume from; choose another --out.")
            self.update_info(mlflow_run=None)  # nothing was learnt, so any command may start over
            return
        if info["data"] != store.manifest.fingerprint:
            raise OccrayError(f"{self.path} was trained on other faces ({info['store']}); choose another --out.")
        before, now = (flatten(asdict(each)) for each in (resolve_settings(config=self.config), settings))
        schedule_has_no_end = settings.optimizer.schedule == "constant" and not settings.optimizer.warmup
        free = FREE_ON_RESUME | ({"train.epochs"} if schedule_has_no_end else set())
        if changed := [key for key in now if key not in free and key in before and before[key] != now[key]]:
            differences = ", ".join(f"{key} was {before[key]} and is now {now[key]}" for key in changed[:4])
            raise OccrayError(f"{self.path} holds another run: {differences}; repeat its command, or change --out.")
        if info["attributes"] != labels:
            raise OccrayError(f"the store's attribute labels have changed since {self.path} began; change --out.")
