"""A training run, as the driver sees it."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from occray.cluster.resources import Allocation, allocate
from occray.cluster.session import ray_session
from occray.cluster.trainer import fit
from occray.cluster.worker import Job
from occray.config import resolve_settings
from occray.data.split import hold_out
from occray.data.store import Store
from occray.errors import OccrayError
from occray.loading.plan import EpochPlan
from occray.models.saved import save_model
from occray.objectives import build_objective
from occray.progress import TrainingProgress
from occray.run_folder import RunFolder
from occray.settings import Settings
from occray.tracking import Tracker
from occray.training.hardware import Hardware
from occray.workflows.paths import output_path

POLL_SECONDS = 0.5


@dataclass(frozen=True)
class TrainResult:
    model: Path
    record: dict[str, Any]  # the last line of metrics.jsonl
    mlflow_ui: str  # a command to run or an address to open

    def __str__(self) -> str:
        return f"Model: {self.model}\nMLflow UI: {self.mlflow_ui}"


def train(
    data: str | Path,
    out: str | Path,
    recipe: str | None = None,
    preset: str | None = None,
    config: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> TrainResult:
    """Train on the store `data` into the run folder `out`, or resume the run that is there.

    `recipe` defaults to "bfl" and `preset` to "paper". The YAML file `config` changes their settings,
    and `overrides`, such as {"train.workers": 2}, changes those.
    """
    job = _plan_job(resolve_settings(recipe, preset, Path(config) if config else None, overrides), data, out)
    run, manifest = job.run, job.store.manifest
    with run.claimed(job.settings, job.store):
        facts = {"data.images": manifest.images, "data.identities": manifest.identities, "data.path": job.store.path}
        with _tracked(run, Tracker(run, job.settings, facts)) as tracker:
            steps_done = run.checkpoints.latest_step()
            if steps_done < job.last_step:
                _run_workers(job, steps_done, tracker)
            else:
                print(f"{run.path} has already reached step {steps_done}.")
            save_model(run.path, run.checkpoints.backbone_weights(run.checkpoints.latest_step()), job.settings.model)
        records, _ = run.records_from(0)
    return TrainResult(run.model, records[-1] if records else {}, tracker.how_to_open())


def _plan_job(settings: Settings, data: str | Path, out: str | Path) -> Job:
    """Everything that can be refused without starting Ray is refused here."""
    store, run = Store(Path(data).expanduser().resolve()), RunFolder(output_path(out))
    store.check_whole()
    if run.path.is_file():
        raise OccrayError(f"{run.path} is a file; give a folder as --out.")
    split = hold_out(store.identity, settings.validation.identities)
    with torch.device("meta"):
        build_objective(settings, split.classes)
    return Job(settings, store, EpochPlan(split, settings.train.batch_size, settings.seed), run)


@contextmanager
def _tracked(run: RunFolder, tracker: Tracker) -> Iterator[Tracker]:
    status = "FAILED"
    try:
        tracker.log(run.records_from(0)[0])  # any that MLflow missed last time
        yield tracker
        status = "FINISHED"
    except (KeyboardInterrupt, SystemExit):
        status = "KILLED"
        raise
    finally:
        if not tracker.end(status):
            print("MLflow did not answer. Repeat the command when it is back, and it will get the rest.")


def _run_workers(job: Job, steps_done: int, tracker: Tracker) -> None:
    with ray_session():
        allocation = allocate(job.settings.train)
        _announce(job, allocation, steps_done)
        with TrainingProgress(steps_done, job.last_step, job.plan.batch_size) as progress:
            finished = threading.Event()
            relay = threading.Thread(
                target=_relay, args=(job.run, job.run.metrics.stat().st_size, progress, tracker, finished)
            )
            relay.start()
            try:
                fit(job, allocation)
            finally:
                finished.set()
                relay.join()


def _relay(
    run: RunFolder, offset: int, progress: TrainingProgress, tracker: Tracker, finished: threading.Event
) -> None:
    """Follow the records that the first worker writes, so that no worker ever waits for MLflow."""
    last_look = False
    while not last_look:
        last_look = finished.wait(POLL_SECONDS)
        records, offset = run.records_from(offset)
        for record in records:
            progress.show(record)
        if records:
            tracker.log(records)


def _announce(job: Job, allocation: Allocation, steps_done: int) -> None:
    settings, split = job.settings, job.plan.split
    print(f"Training {settings.recipe} ({settings.preset}) for {job.last_step:,} steps on {allocation}.")
    held = len(split.held_identities)
    validation = f"{held:,} more are held out for validation" if held else "none is held out, so nothing is validated"
    print(f"{split.faces:,} faces of {split.classes:,} identities; {validation}.")
    if steps_done:
        print(f"Resuming from step {steps_done:,}.")
    if settings.preset == "paper" and not allocation.gpu:
        seconds = job.seconds_on(Hardware(torch.device("cpu"), allocation.threads), allocation.workers)
        hours = seconds * (1 - steps_done / job.last_step) / 3600
        duration = f"{hours:,.0f} hours" if hours >= 2 else f"{max(1, hours * 60):.0f} min"
        print(f"With no GPU this will take roughly {duration}. `--preset small` is made for CPUs.")
