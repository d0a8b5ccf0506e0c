"""The one DALI graph: decode, crop, resize, flip, occlude. It draws no random numbers of its own."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import torch
from nvidia.dali import Pipeline, fn, types
from nvidia.dali.tensors import TensorListCPU

from occray.objectives.base import Batch
from occray.occlusion.units import Units
from occray.settings import Settings

MAX_UNITS_PER_PASTE = 63  # multi_paste takes 64 inputs, and the face is one
GEOMETRY_DRAWS = 6

Inputs = dict[str, Any]  # a batch of values for each named input of the graph


class FaceGraph:
    def __init__(self, settings: Settings, stored_size: int | None) -> None:
        self.size = settings.model.image_size
        self.augment = settings.augment
        self.resamples = stored_size != self.size or self.augment.crop != (1, 1) or self.augment.shift > 0
        self.units = Units(settings.occlusion, self.size, settings.seed) if settings.occlusion else None
        self.draws_per_face = GEOMETRY_DRAWS + (self.units.draws_per_face if self.units else 0)

    def inputs(self, encoded: list[np.ndarray], labels: np.ndarray, uniform: np.ndarray) -> Inputs:
        """Turn each face's (draws_per_face,) uniform draws into the operators' arguments."""
        faces = TensorListCPU(encoded)  # given a plain list, DALI would inspect each face in Python
        inputs = {"encoded": faces, "labels": labels, **self._geometry(uniform[:, :GEOMETRY_DRAWS])}
        if self.units:
            in_atlas, on_face = self.units.anchors(uniform[:, GEOMETRY_DRAWS:])
            face = np.zeros((len(labels), 1, 2), np.int32)  # each paste begins with the whole face
            for paste, units in enumerate(self._pastes()):
                inputs[f"in_anchors_{paste}"] = np.concatenate([face, in_atlas[:, units]], axis=1)
                inputs[f"out_anchors_{paste}"] = np.concatenate([face, on_face[:, units]], axis=1)
        return inputs

    def batches(self, feed: Iterator[Inputs], device: torch.device, threads: int) -> Iterator[Batch]:
        """DALI works on the next batches while the caller uses this one."""
        pipeline = self.pipeline(feed, device, threads)
        with suppress(StopIteration):  # how DALI says that the feed has ended
            while True:
                yield Batch(*(torch.from_dlpack(output.as_tensor()) for output in pipeline.run()))

    def pipeline(self, feed: Iterator[Inputs], device: torch.device, threads: int) -> Pipeline:
        on_gpu = device.type == "cuda"
        first = next(feed)
        values = (list(inputs.values()) for inputs in chain([first], feed))
        pipeline = Pipeline(len(first["labels"]), threads, device_id=device.index if on_gpu else None)
        with pipeline:
            fed = dict(zip(first, fn.external_source(values, num_outputs=len(first)), strict=True))
            # `prepare` has turned every face upright, and looking for EXIF tags is not free.
            clean = fn.decoders.image(fed["encoded"], device="mixed" if on_gpu else "cpu", adjust_orientation=False)
            if self.resamples:
                region = {"roi_start": fed["roi_start"], "roi_end": fed["roi_end"], "roi_relative": True}
                clean = fn.resize(clean, size=[self.size, self.size], **region)
            else:
                clean = fn.flip(clean, horizontal=fed["flip"])
            occluded = [self._occlude(clean, self.units, fed)] if self.units else []
            pipeline.set_outputs(fed["labels"].gpu() if on_gpu else fed["labels"], clean, *occluded)
        return pipeline

    def _geometry(self, uniform: np.ndarray) -> Inputs:
        flip = (uniform[:, 0] < 0.5) & self.augment.flip
        if not self.resamples:
            return {"flip": flip.astype(np.int32)}
        least, most = self.augment.crop
        side = np.sqrt(least + (most - least) * uniform[:, 1:2])
        start = (1 - side) * uniform[:, 2:4] + self.augment.shift * (2 * uniform[:, 4:6] - 1)  # (faces, 2) as (y, x)
        end = start + side
        start[flip, 1], end[flip, 1] = end[flip, 1], start[flip, 1]  # a region that runs backwards mirrors for free
        return {"roi_start": start, "roi_end": end}

    def _occlude(self, faces: Any, units: Units, fed: Inputs) -> Any:
        # DALI takes a constant one number at a time, so packing four bytes in each saves seconds at the start.
        packed = types.Constant(units.atlas.reshape(-1).view(np.int32), device=faces.device)
        atlas = fn.reinterpret(packed, dtype=types.UINT8, shape=units.atlas.shape, layout="HWC")
        for paste, chosen in enumerate(self._pastes()):
            sides = np.array([self.size, *units.sides[chosen]], np.int32)
            faces = fn.multi_paste(
                faces,
                *[atlas] * (len(sides) - 1),
                in_anchors=fed[f"in_anchors_{paste}"],
                out_anchors=fed[f"out_anchors_{paste}"],
                shapes=np.stack([sides, sides], axis=1),
                output_size=[self.size, self.size],
            )
        return faces

    def _pastes(self) -> list[slice]:
        count = len(self.units.sides) if self.units else 0
        return [slice(first, first + MAX_UNITS_PER_PASTE) for first in range(0, count, MAX_UNITS_PER_PASTE)]
