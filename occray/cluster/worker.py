"""What each Ray Train worker runs."""

from dataclasses import dataclass
from functools import partial

import ray.train.torch
import torch

from occray.data.store import Store
from occray.errors import OccrayError
from occray.evaluation.validation import Validation
from occray.loading.loader import load_batches
from occray.loading.plan import EpochPlan, Share
from occray.models.embedding import embed
from occray.objectives import build_objective
from occray.run_folder import RunFolder
from occray.settings import Settings
from occray.training.hardware import COMPILING_PAYS_AFTER, Hardware
from occray.training.loop import Outputs, last_step, run_loop
from occray.training.step import TrainStep


@dataclass(frozen=True)
class Job:
    settings: Settings
    store: Store
    plan: EpochPlan
    run: RunFolder

    @property
    def last_step(self) -> int:
        return last_step(self.settings, self.plan.steps_per_epoch)

    def seconds_on(self, hardware: Hardware, workers: int) -> float:
        faces = self.last_step * self.plan.batch_size // workers
        return hardware.seconds_for(faces, self.settings, self.plan.split.classes)


def work(job: Job, threads: int) -> None:
    if not job.run.config.exists():
        raise OccrayError(f"a worker cannot see {job.run.path}; put the run on storage that all nodes share.")
    context = ray.train.get_context()
    share = Share(context.get_world_rank(), context.get_world_size())
    hardware = Hardware(ray.train.torch.get_device(), threads)
    hardware.tune_process()

    update = _build_step(job, hardware, share.workers)
    if steps_done := job.run.checkpoints.latest_step():
        job.run.checkpoints.restore(steps_done, update)
    steps = range(steps_done, job.last_step)
    batches = load_batches(job.settings, job.store, job.plan, share, steps, hardware.device, threads)
    outputs = _outputs(job, update) if share.rank == 0 else Outputs()
    run_loop(job.settings, update, batches, steps_done, job.plan.steps_per_epoch, outputs, share.rank)


def _build_step(job: Job, hardware: Hardware, workers: int) -> TrainStep:
    settings = job.settings
    compiled = settings.train.compile
    if compiled is None:
        compiled = job.seconds_on(hardware, workers) > COMPILING_PAYS_AFTER
        torch._dynamo.config.suppress_errors = compiled  # nobody asked for it, so a missing compiler means eager
    torch.manual_seed(settings.seed)
    objective = build_objective(settings, job.plan.split.classes)
    dtype = hardware.dtype(settings.train.precision)
    return TrainStep(objective, settings.optimizer, settings.train.batch_size, hardware.device, dtype, compiled)


def _outputs(job: Job, update: TrainStep) -> Outputs:
    outputs = partial(Outputs, record=job.run.append_record, checkpoint=partial(job.run.checkpoints.save, state=update))
    if not len(job.plan.split.held_rows):
        return outputs()
    validation = Validation(job.store, job.plan.split, job.settings.validation.pairs, job.settings.model.image_size)
    return outputs(validate=partial(validation, update.autocast()(partial(embed, update.objective.backbone))))
