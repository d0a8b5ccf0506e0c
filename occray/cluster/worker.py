"""What each Ray Train worker runs."""

from dataclasses import dataclass
from functools import partial

import ray.train.torch
import torch

from occray.errors import OccrayError
from occray.evaluation.validation import Validation
from occray.loading.loader import Loader
from occray.loading.plan import Share
from occray.models.initial import Weights
from occray.objectives import build_objective
from occray.registry import UserParts, user_parts
from occray.run_folder import RunFolder
from occray.settings import Settings
from occray.training.hardware import COMPILING_PAYS_AFTER, Hardware
from occray.training.loop import Outputs, last_step, run_loop
from occray.training.step import TrainStep


@dataclass(frozen=True)
class Job:
    settings: Settings
    loader: Loader
    run: RunFolder
    initial_weights: Weights

    @property
    def last_step(self) -> int:
        return last_step(self.settings, self.loader.plan.steps_per_epoch)

    def seconds_on(self, hardware: Hardware, workers: int) -> float:
        return hardware.seconds_for(self.last_step * self.settings.train.batch_size // workers, self.settings)


def work(job: Job, threads: int, parts: UserParts) -> None:
    if not job.run.config.exists():
        raise OccrayError(f"a worker cannot see {job.run.path}; put the run on storage that all nodes share.")
    user_parts.update(parts)
    context = ray.train.get_context()
    share = Share(context.get_world_rank(), context.get_world_size())
    hardware = Hardware(ray.train.torch.get_device(), threads)
    hardware.tune_process()

    update = _build_step(job, hardware, share.workers)
    if steps_done := job.run.checkpoints.latest_step():
        job.run.checkpoints.restore(steps_done, update)
    batches = job.loader.batches(share, range(steps_done, job.last_step), hardware.device, threads)
    outputs = _outputs(job, update) if share.rank == 0 else Outputs()
    run_loop(job.settings, update, batches, steps_done, job.loader.plan.steps_per_epoch, outputs, share.rank)


def _build_step(job: Job, hardware: Hardware, workers: int) -> TrainStep:
    settings = job.settings
    compiled = settings.train.compile
    if compiled is None:
        compiled = job.seconds_on(hardware, workers) > COMPILING_PAYS_AFTER
        torch._dynamo.config.suppress_errors = compiled  # nobody asked for it, so a missing compiler means eager
    torch.manual_seed(settings.seed)
    objective = build_objective(settings, job.loader.plan.split.classes)
    objective.network.load_state_dict(objective.network.state_dict() | job.initial_weights)
    dtype = hardware.dtype(settings.train.precision)
    return TrainStep(objective, settings.optimizer, settings.train.batch_size, hardware.device, dtype, compiled)


def _outputs(job: Job, update: TrainStep) -> Outputs:
    loader = job.loader
    outputs = partial(Outputs, record=job.run.append_record, checkpoint=partial(job.run.checkpoints.save, state=update))
    if not len(loader.plan.split.held_rows):
        return outputs()
    validation = Validation(job.settings, loader.store, loader.plan.split, loader.attributes)
    return outputs(validate=update.autocast()(partial(validation, update.objective.network)))
