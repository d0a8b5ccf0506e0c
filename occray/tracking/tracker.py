"""One MLflow run, fed from a thread that outlasts an outage."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

from occray.errors import OccrayError
from occray.run_folder.records import Records
from occray.storage.location import Location
from occray.tracking.store import ID_TAG, TrackingStore, find_run

RETRY_SECONDS = 2
PATIENCE_SECONDS = 30  # at the end; after that, the next command on the folder sends the rest
_RECORDS_PER_REQUEST = 20  # a request holds at most 1,000 values
_MARKER = "lr"  # every record has it, so its history says which steps have arrived

Action = Callable[[Any, Any], None]  # given the client and the MLflow run


class Tracker:
    """A resumed command goes on in the same MLflow run. Only `check_usable` and `end` ever wait for MLflow."""

    def __init__(
        self, folder: Location, identity: str, params: Mapping[str, Any], parent: "Tracker | None" = None
    ) -> None:
        self.store, self._folder, self._identity, self._parent = TrackingStore(folder), folder, identity, parent
        self._params = {key: str(value) for key, value in params.items()}
        self._run: Any = None
        self.trouble: str | None = None  # why the last try failed
        self._records: deque[dict[str, Any]] = deque()
        self._actions: deque[Action] = deque()
        self._logged_step, self._ending = 0, threading.Event()
        self._first_try: Future[None] = Future()
        self._sender = threading.Thread(target=self._keep_sending, daemon=True)
        self._sender.start()

    def log(self, records: Records) -> None:
        self._records.extend(records)

    def later(self, action: Action) -> None:
        """Do it in its turn, once MLflow answers."""
        self._actions.append(action)

    def tag(self, name: str, value: object) -> None:
        self.later(lambda client, run: client.set_tag(run.info.run_id, name, value))

    def summarise(self, figures: Mapping[str, float], step: int) -> None:
        """With the run's own time, so that MLflow drops a repeat."""

        def send(client: Any, run: Any) -> None:
            for name, value in figures.items():
                client.log_metric(run.info.run_id, name, value, run.info.start_time, step)

        self.later(send)

    def attach(self, file: Location, shows_faces: bool = False, send_faces: bool = False) -> None:
        def upload(client: Any, run: Any) -> None:
            if send_faces or not shows_faces or self.store.may_show_faces(run):
                with file.reading() as local:
                    client.log_artifact(run.info.run_id, str(local))

        self.later(upload)

    def end(self, status: str) -> bool:
        """Set the run's status, and return whether MLflow has everything."""
        self._ending.set()
        self._sender.join()
        deadline = time.monotonic() + PATIENCE_SECONDS * (status == "FINISHED")
        while not (sent := self._send()) and time.monotonic() < deadline:
            time.sleep(RETRY_SECONDS)
        try:
            self._client.set_terminated(self._run.info.run_id, status)
        except Exception as error:
            self.trouble = self.trouble or _cause(error)
            return False
        return sent

    def how_to_open(self) -> str:
        return self.store.how_to_open(self._run)

    def check_usable(self) -> None:
        """A server that is down may come back. One that refuses us, or a database that won't open, is a mistake."""
        try:
            self._first_try.result()
        except Exception as error:  # MLflow passes on the errors of whichever store it uses
            if self.store.is_server and getattr(error, "get_http_status_code", lambda: 500)() >= 500:
                print(f"MLflow at {self.store} does not answer. It gets everything once it does.")
                return
            raise OccrayError(
                f"MLflow at {self.store} cannot be used ({_cause(error)}); "
                "check MLFLOW_TRACKING_URI and its credentials, or unset it to track to a local file."
            ) from None

    def _keep_sending(self) -> None:
        try:
            self._open()
            self._first_try.set_result(None)
        except Exception as error:
            self._first_try.set_exception(error)
        while not self._ending.wait(1 if self._send() else RETRY_SECONDS):
            pass

    def _send(self) -> bool:
        try:
            if not self._run:
                self._open()
            self._send_records()
            while self._actions:
                self._actions[0](self._client, self._run)
                self._actions.popleft()
        except Exception as error:
            self.trouble = _cause(error)
            return False
        self.trouble = None
        return True

    def _send_records(self) -> None:
        from mlflow.entities import Metric

        while self._records:
            batch = [self._records[number] for number in range(min(len(self._records), _RECORDS_PER_REQUEST))]
            # With the record's own time, MLflow takes a value that is sent again as a repeat.
            metrics = [
                Metric(name, value, int(1000 * record["time"]), record["step"])
                for record in batch
                if record["step"] > self._logged_step
                for name, value in record.items()
                if name not in ("step", "time") and value is not None
            ]
            if metrics:
                self._client.log_batch(self._run.info.run_id, metrics)
            self._logged_step = max(self._logged_step, batch[-1]["step"])
            for _ in batch:
                self._records.popleft()

    def _open(self) -> None:
        self._client, experiment = self.store.connect()
        from mlflow.entities import Param, RunTag

        tags = {ID_TAG: self._identity, "folder": str(self._folder)}
        if self._parent:
            tags["mlflow.parentRunId"] = self._parent._run.info.run_id  # fails until the parent is open
        run = find_run(self._client, experiment, self._identity)
        run = run or self._client.create_run(experiment, tags=tags, run_name=self._folder.name)
        run_id, known = run.info.run_id, run.data.params
        self._client.update_run(run_id, "RUNNING")
        self._logged_step = max((point.step for point in self._client.get_metric_history(run_id, _MARKER)), default=0)

        # A parameter can't change, so what a resumed command sets differently becomes a tag.
        tags |= {f"resumed.{key}": value for key, value in self._params.items() if known.get(key, value) != value}
        params = [Param(key, value) for key, value in self._params.items() if key not in known]
        self._client.log_batch(run_id, params=params, tags=[RunTag(*tag) for tag in tags.items()])
        self._run = run


def _cause(error: Exception) -> str:
    """Not its message, which may repeat a password."""
    return getattr(error, "error_code", type(error).__name__)
