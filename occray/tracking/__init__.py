"""MLflow. Only the driver talks to it, so workers need neither its address nor its credentials."""

import logging
import os
import shlex
import shutil
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from filelock import FileLock

from occray.config import flatten
from occray.errors import OccrayError
from occray.run_folder import FREE_ON_RESUME, RunFolder
from occray.settings import Settings

OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "1", "MLFLOW_MODEL_CATALOG_URI": ""}
_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "15"}  # or it retries for minutes
_RECORDS_PER_REQUEST = 40  # a request holds at most 1,000 values


class Tracker:
    """The MLflow run of a run folder. A resumed run goes on in the same one."""

    def __init__(self, run: RunFolder, settings: Settings, store_facts: dict[str, Any]) -> None:
        for name, value in (OFFLINE | _IMPATIENT).items():
            os.environ.setdefault(name, value)
        from mlflow import MlflowClient  # after the switches: it reads some of them on import

        logging.getLogger("mlflow").setLevel(logging.ERROR)
        self._given_uri = os.environ.get("MLFLOW_TRACKING_URI")
        # Beside the run, so that neighbouring runs can be compared.
        self._database = (run.path.parent if os.access(run.path.parent, os.W_OK) else run.path) / "mlflow.db"
        self.uri = self._given_uri or f"sqlite:///{quote(str(self._database))}"
        self._pending: list[dict[str, Any]] = []
        try:
            # Two commands that create one database at once both crash.
            with FileLock(f"{run.path / '.mlflow' if self._given_uri else self._database}.lock"):
                self._client = MlflowClient(self.uri)
                self._run_id = self._open_run(run, settings, store_facts)
        except Exception as error:  # MLflow passes on the errors of whichever store it uses
            cause = getattr(error, "error_code", type(error).__name__)  # its message may repeat a password
            raise OccrayError(
                f"MLflow at {self._public_uri()} cannot be used ({cause}); "
                "check MLFLOW_TRACKING_URI, or unset it to track to a local file."
            ) from error

    def log(self, records: list[dict[str, Any]]) -> None:
        """Never raises. What cannot be sent now goes with a later call."""
        from mlflow.entities import Metric

        self._pending += [record for record in records if record["step"] > self._logged_step]
        while batch := self._pending[:_RECORDS_PER_REQUEST]:
            now = int(time.time() * 1000)
            metrics = [
                # One time stamp for each record, because MLflow takes a resent value with the same one as a repeat.
                Metric(name, value, record.setdefault("time", now), record["step"])
                for record in batch
                for name, value in list(record.items())
                if name not in ("step", "time") and value is not None
            ]
            try:
                self._client.log_batch(self._run_id, metrics)
            except Exception:
                return
            del self._pending[: len(batch)]

    def end(self, status: str) -> bool:
        """Set the run's status, and return whether MLflow has everything."""
        self.log([])
        try:
            self._client.set_terminated(self._run_id, status)
        except Exception:
            return False
        return not self._pending

    def how_to_open(self) -> str:
        if urlsplit(self.uri).scheme in ("http", "https"):
            return f"{self._public_uri().rstrip('/')}/#/experiments/{self._experiment_id}/runs/{self._run_id}"
        beside_python = Path(sys.executable).with_name("mlflow")
        program = "mlflow" if shutil.which("mlflow") or not beside_python.exists() else shlex.quote(str(beside_python))
        uri = shlex.quote(self.uri) if self.uri == self._public_uri() else '"$MLFLOW_TRACKING_URI"'
        return f"MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI= {program} ui --backend-store-uri {uri}"

    def _open_run(self, run: RunFolder, settings: Settings, store_facts: dict[str, Any]) -> str:
        from mlflow.entities import Param, RunTag

        tracked = self._earlier_run(run.info().get("mlflow_run"))
        if tracked is None:
            tracked = self._client.create_run(self._experiment(), run_name=run.path.name)
            run.update_info(mlflow_run=tracked.info.run_id)
        run_id, self._experiment_id = tracked.info.run_id, tracked.info.experiment_id
        self._client.update_run(run_id, "RUNNING")
        self._logged_step = max((point.step for point in self._client.get_metric_history(run_id, "lr")), default=0)

        # A parameter can't change, so what a resumed command sets differently becomes a tag.
        values = {key: str(value) for key, value in (flatten(asdict(settings)) | store_facts).items()}
        known = tracked.data.params
        changed = {key for key in FREE_ON_RESUME | {"train.epochs"} if known.get(key, values[key]) != values[key]}
        self._client.log_batch(
            run_id,
            params=[Param(key, value) for key, value in values.items() if key not in known],
            tags=[RunTag("run_folder", str(run.path)), *(RunTag(f"resumed.{key}", values[key]) for key in changed)],
        )
        return run_id

    def _earlier_run(self, run_id: str | None) -> Any:
        from mlflow.exceptions import MlflowException

        try:
            tracked = self._client.get_run(run_id) if run_id else None
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None  # it was tracked in another store
        return tracked if tracked and tracked.info.lifecycle_stage == "active" else None

    def _experiment(self) -> str:
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME", "occray")
        if experiment := self._client.get_experiment_by_name(name):
            if experiment.lifecycle_stage != "active":  # a deleted experiment keeps its name
                self._client.restore_experiment(experiment.experiment_id)
            return experiment.experiment_id
        artifacts = None if self._given_uri else self._database.with_name("mlartifacts").as_uri()
        kind = {"mlflow.experimentKind": "custom_model_development"}  # or the UI opens its pages for language models
        return self._client.create_experiment(name, artifacts, kind)

    def _public_uri(self) -> str:
        """Without the user, the password or a query."""
        credentials, at, _ = urlsplit(self.uri).netloc.rpartition("@")
        return self.uri.replace(credentials + at, "", 1).partition("?")[0]
