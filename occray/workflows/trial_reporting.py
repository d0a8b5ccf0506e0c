"""Telling the user and MLflow how a sweep's trials go."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Self

from occray.data.store import Store
from occray.errors import OccrayError
from occray.run_folder.records import RecordFollower
from occray.sweeps.folder import SweepFolder, Trial
from occray.sweeps.ranking import FIGURES
from occray.sweeps.space import trial_settings
from occray.tracking.tracker import Tracker
from occray.workflows.reporting import track_results, tracked_parameters

_STATUSES = {"finished": "FINISHED", "stopped": "KILLED", "unfinished": "KILLED", "failed": "FAILED"}


class TrialReporter:
    """Each trial is a child of the sweep's MLflow run."""

    def __init__(self, sweep: SweepFolder, store: Store, parent: Tracker) -> None:
        self._sweep, self._store, self._parent = sweep, store, parent
        self._running: dict[int, tuple[Trial, Tracker, RecordFollower]] = {}
        self._lock, self._closing = threading.Lock(), ThreadPoolExecutor()  # no trial waits for MLflow

    def __enter__(self) -> Self:
        for trial in self._sweep.trials:
            if trial.is_done and not trial.is_tracked:
                self._open(trial)
                self._close(trial)
        return self

    def __exit__(self, *_: object) -> None:
        for trial, _tracker, _follower in list(self._running.values()):
            self._close(trial)
        self._closing.shutdown()
        self._sweep.save()

    def began(self, trial: Trial) -> None:
        print(f"{trial.name} begins: {', '.join(f'{key} {value}' for key, value in trial.values.items())}")
        self._open(trial)

    def relay(self) -> None:
        with self._lock:
            for _, tracker, new_records in self._running.values():
                tracker.log(new_records())

    def ended(self, trial: Trial) -> None:
        if trial.is_done:
            last = trial.validations[-1]
            how = "finished" if trial.status == "finished" else f"was stopped at {last['progress']:.0f}%"
            print(f"{trial.name} {how}: {'  '.join(f'{name} {last[name]:.2%}' for name in FIGURES)}")
        elif trial.error:
            print(f"{trial.name} failed: {trial.error}")
        self._close(trial)

    def _open(self, trial: Trial) -> None:
        run, settings = self._sweep.run(trial), self._sweep.base(trial)
        with suppress(OccrayError):  # values that don't fit together fail the trial itself
            settings = trial_settings(settings, trial.values)
        parameters = tracked_parameters(settings, self._store) | trial.values
        tracker = Tracker(run.location, self._sweep.identity(trial), parameters, self._parent)
        with self._lock:
            self._running[trial.number] = trial, tracker, RecordFollower(run.metrics)

    def _close(self, trial: Trial) -> None:
        with self._lock:
            _, tracker, new_records = self._running.pop(trial.number)
        tracker.log(new_records())
        tracker.tag("outcome", trial.status)
        if trial.status == "finished":
            track_results(tracker, self._sweep.run(trial), self._sweep.base(trial))

        def end() -> None:
            trial.is_tracked = tracker.end(_STATUSES[trial.status]) and trial.is_done

        self._closing.submit(end)
