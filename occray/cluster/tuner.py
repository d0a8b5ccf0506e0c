"""A sweep's trials under Ray Tune."""

import logging
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import ray
from ray import tune
from ray.tune.search import Searcher

from occray.cluster.interrupts import stopping_gently
from occray.cluster.plugins import portable_user_parts
from occray.cluster.polling import repeating
from occray.cluster.resources import share_out
from occray.cluster.search import Proposals, Pruner
from occray.cluster.session import environment
from occray.cluster.trial import TrialOrder, run_trial
from occray.loading.feed import NODE_ID
from occray.settings import TrainSettings
from occray.storage.location import Location
from occray.sweeps.folder import SweepFolder, Trial
from occray.sweeps.ranking import FIGURES

_UNWANTED = ("SIGINT_HANDLER", "AUTO_CALLBACK_LOGGERS", "STRICT_METRIC_CHECKING")

Listener = Callable[[Trial], None]


def run_trials(
    sweep: SweepFolder, data: Location, trials: int, concurrent: int | None, began: Listener, ended: Listener
) -> None:
    """Until `trials` have ended. Tune's own files are scratch: `sweep` has all that resuming needs."""
    left = sweep.left_of(trials)
    train, concurrent = share_out(sweep.settings.train, concurrent, left)
    print(f"Trials to run: {left}, {concurrent} at a time.")
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    # Each trial's driver stays on this node, which is not a spot machine, and takes none of its CPUs.
    here = ray.get_runtime_context().get_node_id()
    beside_us = tune.PlacementGroupFactory([{"memory": 1}], bundle_label_selector=[{NODE_ID: here}])
    trainable = tune.with_resources(tune.with_parameters(run_trial, parts=portable_user_parts()), beside_us)

    with (
        tempfile.TemporaryDirectory(prefix="occray-", ignore_cleanup_errors=True) as scratch,
        environment({f"TUNE_DISABLE_{name}": "1" for name in _UNWANTED} | {"RAY_AIR_NEW_OUTPUT": "0"}),
        stopping_gently(abort=_interrupt) as interrupted,
    ):
        director = _Director(sweep, data, train, Path(scratch), began, ended)
        search = tune.TuneConfig(
            search_alg=director, num_samples=left, max_concurrent_trials=concurrent, reuse_actors=True
        )
        run = tune.RunConfig("sweep", scratch, verbose=0)
        with repeating(lambda: director.halt() if interrupted.is_set() else None):
            tune.Tuner(trainable, tune_config=search, run_config=run).fit()


class _Director(Searcher):
    """Hands out trials, and writes down what becomes of them."""

    def __init__(
        self, sweep: SweepFolder, data: Location, train: TrainSettings, scratch: Path, began: Listener, ended: Listener
    ) -> None:
        super().__init__("score", "max")
        self._sweep, self._data, self._train, self._scratch = sweep, data, train, scratch
        self._began, self._ended = began, ended
        self._pruner, self._proposals = Pruner(sweep.trials), Proposals(sweep)
        self._running: dict[str, Trial] = {}
        self._halted = False

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles itself, but nothing reads that

    def halt(self) -> None:
        self._halted = True
        for trial in list(self._running.values()):
            (self._scratch / trial.name).touch()

    def suggest(self, trial_id: str) -> Any:
        if self._halted or not (trial := self._proposals.next_trial()):
            return Searcher.FINISHED
        self._running[trial_id] = trial
        trial.status, trial.error, trial.validations = "unfinished", None, []
        self._sweep.save()
        self._began(trial)
        base, out = self._sweep.base(trial), self._sweep.run(trial).location
        resources = replace(base.train, workers=self._train.workers, cpus_per_worker=self._train.cpus_per_worker)
        base = replace(base, train=resources)
        stop_file = self._scratch / trial.name
        return {"order": TrialOrder(base, trial.values, self._data, out, self._sweep.identity(trial), stop_file)}

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        trial = self._running[trial_id]
        if trial.status == "unfinished" and "failure" in result:
            trial.status, trial.error = "failed", result["failure"]
        elif trial.status == "unfinished" and "score" in result:
            trial.validations.append(validation := {name: result[name] for name in ("progress", *FIGURES)})
            if self._sweep.stops_early and result["progress"] < 100 and self._pruner.stops(trial, validation):
                trial.status = "stopped"
                (self._scratch / trial.name).touch()

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        trial = self._running.pop(trial_id)
        if trial.status == "unfinished" and error and not self._halted:
            trial.status, trial.error = "failed", "its driver died; Ray's logs have the cause."
        elif trial.status == "unfinished" and not error and self._sweep.run(trial).model.is_file():
            trial.status = "finished"
        self._proposals.learn(trial)
        self._sweep.save()
        self._ended(trial)

    def save(self, checkpoint_path: str) -> None:
        """The sweep's folder has it all."""


def _interrupt() -> NoReturn:
    raise KeyboardInterrupt
