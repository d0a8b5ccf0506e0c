"""What each Ray Train worker runs."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import ray.train.torch
import torch

from occray.cluster.finishing import write_results
from occray.cluster.job import Job
from occray.data.store import MANIFEST
from occray.errors import OccrayError
from occray.evaluation.followed import FollowedSet
from occray.evaluation.validation import Validation
from occray.loading.feed import start_reader
from occray.models.saved import MODEL_FILE
from occray.objectives import build_objective
from occray.registry import UserParts, user_parts
from occray.run_folder import RunFolder
from occray.run_folder.records import SCORE
from occray.run_folder.writer import RunWriter
from occray.share import Share
from occray.storage.location import Location
from occray.sweeps.ranking import VIEWS
from occray.training.hardware import Hardware
from occray.training.loop import Outputs, run_loop
from occray.training.snapshot import restore, take_snapshots
from occray.training.step import TrainStep


def check_paths(run: RunFolder, store: Location) -> None:
    """Before the job is unpacked, which opens the store."""
    unseen = f"the worker on {os.uname().nodename} cannot see {{}}; put it in S3 or on a mount that all nodes share."
    try:
        run.stop_requested()
    except (FileNotFoundError, OccrayError):
        raise OccrayError(unseen.format(run)) from None
    if not (store / MANIFEST).is_file():
        raise OccrayError(unseen.format(store))


def work(job: Job, steps_done: int, threads: int, parts: UserParts) -> None:
    start_reader()
    user_parts.update(parts)
    context = ray.train.get_context()
    share = Share(context.get_world_rank(), context.get_world_size())
    hardware = Hardware(ray.train.torch.get_device(), threads)
    hardware.tune_process()

    update, step = _build_step(job, hardware, share), steps_done
    if steps_done:
        restore(job.run.checkpoints.load(steps_done, update.table.sample.owned if update.table else None), update)
    if steps := range(steps_done, job.last_step):
        batches = job.loader.batches(share, steps, hardware.device, threads)
        with closing(batches), _outputs(job, update, share) as outputs:
            step = run_loop(job.settings, update, batches, steps_done, job.loader.plan.steps_per_epoch, outputs)
    if share.rank == 0 and step >= job.last_step:
        _publish_model(job, update, step)


def _build_step(job: Job, hardware: Hardware, share: Share) -> TrainStep:
    settings, compiled = job.settings, job.is_compiled_on(hardware, share.workers)
    if compiled and settings.train.compile is None:
        torch._dynamo.config.suppress_errors = True  # nobody asked for it, so a missing compiler means eager
    torch.manual_seed(settings.seed)
    objective = build_objective(settings, job.loader.plan.split.classes, share)
    objective.network.load_state_dict(objective.network.state_dict() | job.initial_weights)
    dtype = hardware.dtype(settings.train.precision)
    return TrainStep(objective, settings, hardware.device, dtype, compiled)


@contextmanager
def _outputs(job: Job, update: TrainStep, share: Share) -> Iterator[Outputs]:
    """The first worker validates and writes. The others write only their classes, under Partial FC."""
    if share.rank and not update.table:
        yield Outputs()
        return
    with RunWriter(job.run, job.settings.train.checkpoints_kept) as writer:
        saving = Outputs(
            checkpoint=lambda step: writer.checkpoint(take_snapshots(step, update, job.settings)),
            stop_requested=writer.stop_requested,
        )
        yield saving if share.rank else replace(saving, validate=_validator(job, update), record=writer.record)


def _validator(job: Job, update: TrainStep) -> Callable[[], dict[str, float]]:
    settings, loader, split = job.settings, job.loader, job.loader.plan.split
    validation = Validation(settings, loader.store, split, loader.attributes) if len(split.held_rows) else None
    followed = FollowedSet(settings, loader.store, split) if settings.validation.follows_test_set else None

    @update.autocast()
    def validate() -> dict[str, float]:
        figures = validation(update.objective.network) if validation else {}
        if figures and settings.head:
            accuracies = [figures[f"validation/{view}/accuracy"] for view in VIEWS]
            figures[SCORE] = fmean(accuracies, settings.validation.weights)
        elif figures:
            figures[SCORE] = fmean(figures.values())  # the attributes' AUCs
        return figures | (followed(update.objective.network) if followed else {})

    return validate


def _publish_model(job: Job, update: TrainStep, step: int) -> None:
    with tempfile.TemporaryDirectory(prefix="occray-") as folder:
        write_results(update.objective.network, job.loader, Path(folder))
        job.run.stop_requested()  # the folder is still ours
        for file in sorted(Path(folder).iterdir(), key=lambda file: file.name == MODEL_FILE):
            (job.run.location / file.name).upload(file)
    job.run.update_info(model_step=step)
