"""Which MLflow store a run or a sweep is tracked in, and how to find it there."""

import logging
import os
import shlex
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from filelock import FileLock

from occray.storage.disk import OnDisk
from occray.storage.location import Location
from occray.storage.paths import output_path
from occray.sweeps.folder import SWEEP_FILE

OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "1", "MLFLOW_MODEL_CATALOG_URI": ""}
_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "15"}  # or it retries for minutes
_FOR_TRAINING = {"mlflow.experimentKind": "custom_model_development"}  # or the UI opens its pages for LLMs
ID_TAG = "occray.id"  # the id in run.json or sweep.json


class TrackingStore:
    """The one at MLFLOW_TRACKING_URI, or else a database beside the folder, so that neighbours can be compared."""

    def __init__(self, folder: Location) -> None:
        for name, value in (OFFLINE | _IMPATIENT | {"MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true"}).items():
            os.environ.setdefault(name, value)
        given = os.environ.get("MLFLOW_TRACKING_URI")
        self.is_given = bool(given)
        self.uri = given or f"sqlite:///{quote(str(_home(folder) / 'mlflow.db'))}"
        self.is_server = urlsplit(self.uri).scheme in ("http", "https")
        file = self.uri.partition("?")[0].removeprefix("sqlite:///")
        self._database = output_path(unquote(file)) if self.uri.startswith("sqlite:///") else None
        self._experiment_name = os.environ.get("MLFLOW_EXPERIMENT_NAME", "occray")

    def __str__(self) -> str:
        """Without the user, the password or a query."""
        credentials, at, _ = urlsplit(self.uri).netloc.rpartition("@")
        return self.uri.replace(credentials + at, "", 1).partition("?")[0]

    def connect(self) -> tuple[Any, str]:
        """A client, and the id of the experiment."""
        from mlflow import MlflowClient  # after the switches: it reads some of them on import

        logging.getLogger("mlflow").setLevel(logging.ERROR)
        # Two commands that create one database at once both crash.
        with FileLock(f"{self._database}.lock") if self._database else nullcontext():
            client = MlflowClient(self.uri)
            if experiment := client.get_experiment_by_name(self._experiment_name):
                if experiment.lifecycle_stage != "active":  # a deleted experiment keeps its name
                    client.restore_experiment(experiment.experiment_id)
                return client, experiment.experiment_id
            artifacts = self._database.with_name("mlartifacts").as_uri() if self._database else None
            return client, client.create_experiment(self._experiment_name, artifacts, _FOR_TRAINING)

    def how_to_open(self, run: Any | None) -> str:
        if self.is_server:
            page = f"/#/experiments/{run.info.experiment_id}/runs/{run.info.run_id}" if run else ""
            return str(self).rstrip("/") + page
        beside_python = Path(sys.executable).with_name("mlflow")
        program = "mlflow" if shutil.which("mlflow") or not beside_python.exists() else shlex.quote(str(beside_python))
        uri = shlex.quote(self.uri) if self.uri == str(self) else '"$MLFLOW_TRACKING_URI"'
        return f"MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI= {program} ui --backend-store-uri {uri}"

    def may_show_faces(self, run: Any) -> bool:
        """Only if the run's artifacts stay on this machine."""
        return self._database is not None and urlsplit(run.info.artifact_uri).scheme in ("", "file")


def find_run(client: Any, experiment: str, identity: str) -> Any | None:
    """By a tag and not by MLflow's own id, which a run that began in an outage does not have."""
    if not identity.isalnum():  # it comes from a file, and goes into a query
        return None
    return next(iter(client.search_runs([experiment], f"tags.`{ID_TAG}` = '{identity}'")), None)


def _home(folder: Location) -> Path:
    if not isinstance(folder, OnDisk):
        return Path("~/.local/share/occray").expanduser()
    path = folder.path
    if (path.parent.parent / SWEEP_FILE).is_file():  # a trial is tracked with its sweep
        path = path.parent.parent
    return path.parent if os.access(path.parent, os.W_OK) else path
