"""A training run, as the driver sees it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from occray.cluster.resources import allocate
from occray.cluster.session import ray_session
from occray.cluster.trainer import fit
from occray.cluster.worker import Job
from occray.config import resolve_settings
from occray.data.store import Store
from occray.errors import OccrayError
from occray.loading.graph import FaceGraph
from occray.loading.loader import plan_loader
from occray.models.initial import initial_weights
from occray.models.networks import network_kind
from occray.models.saved import save_model
from occray.objectives import check_objective
from occray.progress import TrainingProgress
from occray.run_folder import RunFolder
from occray.settings import Settings
from occray.storage.paths import output_path
from occray.tracking import Tracker
from occray.workflows.attention import draw_attention
from occray.workflows.reporting import announce, relaying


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
    settings, run, store = job.settings, job.run, job.loader.store
    manifest = store.manifest
    with run.claimed(settings, store, job.loader.attributes):
        facts = {"data.images": manifest.images, "data.identities": manifest.identities, "data.path": store.path}
        with _tracked(run, Tracker(run, settings, facts)) as tracker:
            steps_done = run.checkpoints.latest_step()
            if steps_done < job.last_step:
                _run_workers(job, steps_done, tracker)
            else:
                print(f"{run.path} has already reached step {steps_done}.")
            weights = run.checkpoints.network_weights(run.checkpoints.latest_step())
            save_model(run.path, weights, settings.model, network_kind(settings))
            if network_kind(settings) == "attention":
                draw_attention(run, job.loader)
        records, _ = run.records_from(0)
    return TrainResult(run.model, records[-1] if records else {}, tracker.how_to_open())


def _plan_job(settings: Settings, data: str | Path, out: str | Path) -> Job:
    """Everything that can be refused without starting Ray is refused here."""
    store, run = Store(Path(data).expanduser().resolve()), RunFolder(output_path(out))
    store.check_whole()
    if run.path.is_file():
        raise OccrayError(f"{run.path} is a file; give a folder as --out.")
    loader = plan_loader(settings, store)
    FaceGraph(settings, store.manifest.image_size)  # refuses an unknown occlusion
    check_objective(settings)
    return Job(settings, loader, run, {} if run.checkpoints.latest_step() else initial_weights(settings))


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
        announce(job, allocation, steps_done)
        progress = TrainingProgress(steps_done, job.last_step, job.settings.train.batch_size)
        with progress, relaying(job.run, progress, tracker):
            fit(job, allocation)
