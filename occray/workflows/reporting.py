"""Telling the user and MLflow how a run goes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from occray.cluster.resources import Allocation
from occray.cluster.worker import Job
from occray.loading.pair_plan import PairPlan
from occray.progress import TrainingProgress
from occray.run_folder import RunFolder
from occray.tracking import Tracker
from occray.training.hardware import Hardware

POLL_SECONDS = 0.5


def announce(job: Job, allocation: Allocation, steps_done: int) -> None:
    settings, split = job.settings, job.loader.plan.split
    print(f"Training {settings.recipe} ({settings.preset}) for {job.last_step:,} steps on {allocation}.")
    held = len(split.held_identities)
    validation = f"{held:,} more are held out for validation" if held else "none is held out, so nothing is validated"
    print(f"{split.faces:,} faces of {split.classes:,} identities; {validation}.")
    if isinstance(job.loader.plan, PairPlan):
        no_occluded, no_clean = job.loader.plan.one_sided
        partner = "get units" if settings.oreo_bfl else "pair two clean ones"
        print(f"{no_occluded:,} identities have no known occluded face and {partner}; {no_clean:,} have no clean one.")
    if steps_done:
        print(f"Resuming from step {steps_done:,}.")
    elif job.initial_weights:
        print(f"Starting from {settings.init.weights or 'the published weights'}; layers that they lack are new.")
    if settings.preset == "paper" and not allocation.gpu:
        seconds = job.seconds_on(Hardware(torch.device("cpu"), allocation.threads), allocation.workers)
        hours = seconds * (1 - steps_done / job.last_step) / 3600
        duration = f"{hours:,.0f} hours" if hours >= 2 else f"{max(1, hours * 60):.0f} min"
        print(f"With no GPU this will take roughly {duration}. `--preset small` is made for CPUs.")


@contextmanager
def relaying(run: RunFolder, progress: TrainingProgress, tracker: Tracker) -> Iterator[None]:
    """Follow the records that the first worker writes, so that no worker ever waits for MLflow."""
    finished = threading.Event()

    def follow(offset: int) -> None:
        last_look = False
        while not last_look:
            last_look = finished.wait(POLL_SECONDS)
            records, offset = run.records_from(offset)
            for record in records:
                progress.show(record)
            if records:
                tracker.log(records)

    relay = threading.Thread(target=follow, args=(run.metrics.stat().st_size,))
    relay.start()
    try:
        yield
    finally:
        finished.set()
        relay.join()
