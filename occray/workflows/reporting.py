"""Telling the user and MLflow how a run goes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import torch

from occray.cluster.finishing import ATTENTION_PICTURE
from occray.cluster.job import Job
from occray.cluster.resources import Allocation
from occray.config import flatten
from occray.data.cache import origin_of
from occray.data.store import Store
from occray.loading.pair_plan import PairPlan
from occray.run_folder import RunFolder
from occray.settings import Settings
from occray.tracking.model import log_model
from occray.tracking.tracker import Tracker
from occray.training.hardware import Hardware


def announce_data(job: Job) -> None:
    settings, split = job.settings, job.loader.plan.split
    held = len(split.held_identities)
    validation = f"{held:,} more are held out for validation" if held else "none is held out, so nothing is validated"
    print(f"{split.faces:,} faces of {split.classes:,} identities; {validation}.")
    if isinstance(job.loader.plan, PairPlan):
        no_occluded, no_clean = job.loader.plan.one_sided
        partner = "get units" if settings.oreo_bfl else "pair two clean ones"
        print(f"{no_occluded:,} identities have no known occluded face and {partner}; {no_clean:,} have no clean one.")
    if job.initial_weights:
        print(f"Starting from {settings.init.weights or 'the published weights'}; any layer not found there is new.")


def announce_workers(job: Job, allocation: Allocation, steps_done: int) -> None:
    settings = job.settings
    print(f"Training {settings.recipe} ({settings.preset}) for {job.last_step:,} steps on {allocation}.")
    if steps_done:
        print(f"Resuming from step {steps_done:,}.")
    if settings.preset in ("paper", "arcface") and not allocation.gpu:
        seconds = job.seconds_on(Hardware(torch.device("cpu"), allocation.threads), allocation.workers)
        hours = seconds * (1 - steps_done / job.last_step) / 3600
        duration = f"{hours:,.0f} hours" if hours >= 2 else f"{max(1, hours * 60):.0f} min"
        print(f"With no GPU this will take roughly {duration}. `--preset small` is made for CPUs.")


def tracked_parameters(settings: Settings, store: Store) -> dict[str, Any]:
    data = {"images": store.manifest.images, "identities": store.manifest.identities, "path": origin_of(store)}
    return flatten(asdict(settings) | {"data": data})


def track_results(tracker: Tracker, run: RunFolder, settings: Settings) -> None:
    tracker.attach(run.config)
    if (picture := run.location / ATTENTION_PICTURE).is_file():
        tracker.attach(picture, shows_faces=True, send_faces=settings.tracking.send_faces)
    if settings.head and run.model.is_file():
        tracker.later(lambda client, tracked: log_model(client, tracked.info.run_id, run.location))


@contextmanager
def ending(tracker: Tracker) -> Iterator[None]:
    """With the block's true status."""
    status = "FAILED"
    try:
        yield
        status = "FINISHED"
    except (KeyboardInterrupt, SystemExit):
        status = "KILLED"
        raise
    finally:
        if not tracker.end(status):
            print(f"MLflow does not have everything ({tracker.trouble}). Repeat the command to send the rest.")
