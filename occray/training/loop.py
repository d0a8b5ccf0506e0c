"""The outer loop."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch

from occray.errors import OccrayError
from occray.objectives.base import Batch
from occray.settings import Settings
from occray.training.meter import Meter, Record
from occray.training.optimizer import learning_rate
from occray.training.step import TrainStep

MAX_SKIPPED_IN_A_ROW = 20
EARLY_RECORDS = (1, 2, 3, 5)  # so that a slow run shows its speed soon


@dataclass(frozen=True)
class Outputs:
    """What a worker does with the results."""

    validate: Callable[[], dict[str, float]] = dict
    record: Callable[[Record], None] = lambda record: None
    checkpoint: Callable[[int], None] = lambda step: None
    stop_requested: Callable[[], bool] = lambda: False


def last_step(settings: Settings, steps_per_epoch: int) -> int:
    total = settings.train.epochs * steps_per_epoch
    return min(total, settings.train.max_steps or total)


def run_loop(
    settings: Settings,
    update: TrainStep,
    batches: Iterator[Batch],
    steps_done: int,
    steps_per_epoch: int,
    outputs: Outputs,
) -> int:
    """Returns the step reached, which has a checkpoint."""
    train, last = settings.train, last_step(settings, steps_per_epoch)
    meter = Meter(train.batch_size)
    for step in range(steps_done + 1, last + 1):
        _seed_step(update.device, hash((settings.seed, step, update.share.rank)))
        lr = learning_rate(settings.optimizer, step - 1, train.epochs * steps_per_epoch, train.batch_size)
        meter.add(update(meter.wait_for(batches), lr))

        validates = step == last or step % (settings.validation.every * steps_per_epoch) == 0
        saves = validates or step % train.checkpoint_every == 0
        if saves or step % train.log_every == 0 or step in EARLY_RECORDS:
            figures, stops = meter.read(outputs.stop_requested())
            record = {"step": step, "epoch": step / steps_per_epoch, "time": round(time.time(), 3), **figures, "lr": lr}
            _stop_if_diverged(int(update.skipped_in_a_row), step, last - steps_done)
            outputs.record(record | outputs.validate() if validates else record)
            if saves or stops:
                outputs.checkpoint(step)
            if stops:
                return step
            meter.restart()
    return last


def _seed_step(device: torch.device, seed: int) -> None:
    """Dropout and the sample of classes follow from the step, so a checkpoint needs no random state."""
    generator = torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
    generator.manual_seed(seed)


def _stop_if_diverged(skipped_in_a_row: int, step: int, steps_in_run: int) -> None:
    if skipped_in_a_row >= min(MAX_SKIPPED_IN_A_ROW, steps_in_run // 2 + 1):
        raise OccrayError(
            f"the {skipped_in_a_row} updates up to step {step} were all non-finite, and none was applied; "
            "start a new run with a lower --optimizer.lr."
        )
