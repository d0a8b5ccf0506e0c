"""The one DALI graph: decode, crop, resize, flip, occlude. It draws no random numbers of its own."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import torch
from nvidia.dali import Pipeline, fn, pipeline_def
from nvidia.dali.pipeline import do_not_convert
from nvidia.dali.tensors import TensorListCPU

from occray.loading import resampling
from occray.loading.geometry import Geometry
from occray.loading.occlusions import OCCLUSIONS, Occlusion
from occray.objectives.base import Batch
from occray.settings import Settings

_OCCLUSION = "occlusion."  # before the names of the occlusion's inputs

Inputs = dict[str, Any]  # a batch of values for each named input of the graph


class FaceGraph:
    def __init__(self, settings: Settings, stored_size: int | None) -> None:
        self.size = settings.model.image_size
        self.geometry = Geometry(settings.augment, self.size, stored_size)
        self.occlusion: Occlusion | None = None
        if settings.occlusion:
            self.occlusion = OCCLUSIONS[settings.occlusion.name](settings.occlusion, self.size, settings.seed)
        self.share = settings.occlusion.share if settings.occlusion else None
        self.adds_copies, self.in_place = settings.adds_copies, bool(self.occlusion) and not settings.adds_copies
        first = self.geometry.draws_per_face
        self._occlusion_draws = slice(first, first + getattr(self.occlusion, "draws_per_face", 0))
        self.draws_per_face = self._occlusion_draws.stop + bool(self.share)

    def inputs(self, encoded: list[np.ndarray], uniform: np.ndarray, **facts: np.ndarray) -> Inputs:
        """Turn each face's uniform draws into the operators' arguments. `facts` pass through into the Batch."""
        faces = TensorListCPU(encoded, contiguous=False)  # given a plain list, DALI would inspect each face in Python
        arguments = self.occlusion.arguments(uniform[:, self._occlusion_draws]) if self.occlusion else {}
        occlusion = {_OCCLUSION + name: np.ascontiguousarray(values) for name, values in arguments.items()}
        if self.in_place:
            occlusion["chosen"] = uniform[:, -1] < self.share if self.share else facts["with_units"]
        return {"encoded": faces, **facts, **self.geometry.arguments(uniform), **occlusion}

    def batches(self, feed: Iterator[Inputs], device: torch.device, threads: int) -> Iterator[Batch]:
        """DALI works on the next batches while the caller uses this one."""
        pipeline, names = self.pipeline(feed, device, threads)
        with suppress(StopIteration):  # how DALI says that the feed has ended
            while True:
                tensors = [torch.from_dlpack(output.as_tensor()) for output in pipeline.run()]
                yield Batch(**dict(zip(names, tensors, strict=True)))

    def pipeline(self, feed: Iterator[Inputs], device: torch.device, threads: int) -> tuple[Pipeline, list[str]]:
        """The pipeline, and the fields of a Batch that its outputs are."""
        on_gpu = device.type == "cuda"
        first = next(feed)
        facts = [name for name in Batch._fields if name in first]

        @pipeline_def(enable_conditionals=self.in_place)
        def graph() -> tuple:
            fed = _sources(list(first), chain([first], feed))
            passed = [fed[name].gpu() if on_gpu else fed[name] for name in facts]
            return *passed, *self._views(fed, self._clean(fed, on_gpu))

        device_id = device.index if on_gpu else None
        pipeline = graph(batch_size=len(first["labels"]), num_threads=threads, device_id=device_id)
        return pipeline, [*facts, "faces", "occluded"] if self.adds_copies else [*facts, "faces"]

    def _views(self, fed: Inputs, faces: Any) -> list[Any]:
        if self.in_place:  # noqa: SIM102  # Python decides this, and DALI the next for each face
            if fed["chosen"]:
                faces = self._occluded(fed, faces)
        return [faces, self._occluded(fed, faces)] if self.adds_copies else [faces]

    @do_not_convert
    def _occluded(self, fed: Inputs, faces: Any) -> Any:
        assert self.occlusion
        arguments = {key.removeprefix(_OCCLUSION): fed[key] for key in fed if key.startswith(_OCCLUSION)}
        return self.occlusion.occlude(faces, arguments)

    @do_not_convert
    def _clean(self, fed: Inputs, on_gpu: bool) -> Any:
        # `prepare` has turned every face upright, and looking for EXIF tags is not free.
        faces = fn.decoders.image(fed["encoded"], device="mixed" if on_gpu else "cpu", adjust_orientation=False)
        if "flip" in fed:
            return fn.flip(faces, horizontal=fed["flip"])
        resample = resampling.by_dali if on_gpu else resampling.by_opencv
        return resample(self.size, faces, *(fed[name] for name in ("region", "distortion") if name in fed))


@do_not_convert
def _sources(names: list[str], feed: Iterator[Inputs]) -> Inputs:
    values = (list(inputs.values()) for inputs in feed)
    return dict(zip(names, fn.external_source(values, num_outputs=len(names)), strict=True))
