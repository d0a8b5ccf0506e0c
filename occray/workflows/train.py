"""A training run, as the driver sees it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from occray.cluster.job import Job, plan_job
from occray.cluster.polling import repeating
from occray.cluster.resources import Allocation
from occray.cluster.session import ray_session
from occray.cluster.supervisor import supervise
from occray.config import Config, resolve_settings
from occray.progress import TrainingProgress
from occray.run_folder.records import RecordFollower, scores_by_step
from occray.storage import as_given
from occray.tracking.tracker import Tracker
from occray.workflows.reporting import announce_data, announce_workers, ending, track_results, tracked_parameters


@dataclass(frozen=True)
class TrainResult:
    model: Path | str  # an s3:// URL is a string
    record: dict[str, Any]  # the last line of metrics.jsonl
    mlflow_ui: str  # a command to run or an address to open

    def __str__(self) -> str:
        return f"Model: {self.model}\nMLflow UI: {self.mlflow_ui}"


def train(
    data: str | Path,
    out: str | Path,
    recipe: str | None = None,
    preset: str | None = None,
    config: Config = None,
    overrides: Mapping[str, Any] | None = None,
) -> TrainResult:
    """Train on the store `data` into the run folder `out`, or resume the run that is there. Both may be in S3.

    `recipe` defaults to "bfl" and `preset` to "paper". The YAML file `config` changes their settings,
    and `overrides`, such as {"train.workers": 2}, changes those.
    """
    job = plan_job(resolve_settings(recipe, preset, config, overrides), data, out)
    run = job.run
    with run.claimed(job.settings, job.loader.data_facts()):
        steps_done, new_records = run.rewind(), RecordFollower(run.metrics)
        tracker = Tracker(run.location, run.info()["id"], tracked_parameters(job.settings, job.loader.store))
        with ending(tracker):
            tracker.log(new_records())  # any that MLflow missed last time
            if job.is_finished(steps_done):
                tracker.check_usable()
                print(f"{run} has already reached step {steps_done:,}.")
            else:
                _run_workers(job, steps_done, new_records, tracker)
            track_results(tracker, run, job.settings)
    records = run.records()
    best = run.checkpoints.best_step(scores_by_step(records))
    if best and best != records[-1]["step"]:
        print(f"Validation was best at step {best:,}; {run.checkpoints.file(best)} opens as a model.")
    return TrainResult(as_given(run.model), records[-1] if records else {}, tracker.how_to_open())


def _run_workers(job: Job, steps_done: int, new_records: RecordFollower, tracker: Tracker) -> None:
    progress = TrainingProgress(steps_done, job.last_step, job.settings.train.batch_size)

    def relay() -> None:
        tracker.log(records := new_records())
        for record in records:
            progress.show(record)

    def announce(allocation: Allocation, steps_done: int) -> None:
        tracker.check_usable()  # it has opened while Ray started
        announce_workers(job, allocation, steps_done)

    announce_data(job)
    with ray_session(), progress, repeating(relay):
        supervise(job, steps_done, announce)
