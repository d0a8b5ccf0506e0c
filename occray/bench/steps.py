"""occray's step, and the usual one that it is measured against."""

import os
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from occray.data.attribute_names import OCCLUDING
from occray.objectives import build_objective
from occray.objectives.base import Batch
from occray.settings import Settings
from occray.training.hardware import Hardware
from occray.training.step import TrainStep

RATE = 1e-4  # low, so that learning one batch by heart makes no denormal numbers


def whole_machine(device: str = "auto") -> Hardware:
    on_gpu = torch.cuda.is_available() if device == "auto" else device == "cuda"
    return Hardware(torch.device("cuda", 0) if on_gpu else torch.device("cpu"), len(os.sched_getaffinity(0)))


def tuned_step(settings: Settings, classes: int, hardware: Hardware, compiled: bool = True) -> Callable[[], object]:
    """The step of `occray train`, on one batch that is already on the device."""
    hardware.tune_process()
    dtype = hardware.dtype(settings.train.precision)
    update = TrainStep(build_objective(settings, classes), settings, hardware.device, dtype, compiled)
    return partial(update, _random_batch(settings, classes).to(hardware.device), RATE)


def usual_step(settings: Settings, classes: int, hardware: Hardware, dtype: torch.dtype) -> Callable[[], object]:
    batch = _random_batch(settings, classes).to(hardware.device)
    planar = batch._replace(faces=as_batch_faces(batch.faces.permute(0, 3, 1, 2).contiguous()))
    return partial(UsualStep(settings, classes, hardware, dtype), planar)


def as_batch_faces(planar: Tensor) -> Tensor:
    """(n, 3, size, size) in a Batch's order of axes. The memory stays NCHW, and so do all the network's maps."""
    return planar.permute(0, 2, 3, 1)


class UsualStep:
    """As arcface_torch trains: eager, NCHW, an unfused optimiser, a gradient scaler for fp16, and each loss read."""

    def __init__(self, settings: Settings, classes: int, hardware: Hardware, dtype: torch.dtype) -> None:
        torch.backends.cudnn.benchmark = True
        self._device, self._dtype, self._clip = hardware.device, dtype, settings.optimizer.clip
        self._objective = build_objective(settings, classes).to(hardware.device)
        kind = partial(torch.optim.SGD, momentum=0.9) if settings.optimizer.name == "sgd" else torch.optim.AdamW
        self._optimizer = kind(self._objective.parameters(), RATE, weight_decay=settings.optimizer.weight_decay)
        self._scaler = torch.amp.GradScaler(hardware.device.type, enabled=dtype == torch.float16)

    def __call__(self, batch: Batch) -> float:
        with torch.autocast(self._device.type, self._dtype, enabled=self._dtype != torch.float32):
            loss = self._objective(batch.to(self._device))["loss"]
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimizer)
        if self._clip:
            torch.nn.utils.clip_grad_norm_(self._objective.network.parameters(), self._clip)
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._optimizer.zero_grad()
        return loss.item()


def usual_dtype(hardware: Hardware) -> torch.dtype:
    return torch.float16 if hardware.device.type == "cuda" else torch.float32


def _random_batch(settings: Settings, classes: int) -> Batch:
    faces, size = settings.train.batch_size, settings.model.image_size
    clean, occluded = (torch.randint(256, (faces, size, size, 3), dtype=torch.uint8) for _ in range(2))
    return Batch(
        torch.randint(classes, (faces,))[torch.arange(faces) // settings.group_size],
        clean,
        occluded if settings.adds_copies else None,
        torch.randint(2, (faces, len(OCCLUDING)), dtype=torch.int8) if settings.uses_attributes else None,
        torch.randint(2, (faces,), dtype=torch.uint8) if settings.oreo_bfl else None,
    )
