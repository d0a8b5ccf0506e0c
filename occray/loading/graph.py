"""The one DALI graph: decode, crop, resize, flip, occlude. It draws no random numbers of its own."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from nvidia.dali import Pipeline, fn, pipeline_def
from nvidia.dali.pipeline import do_not_convert

from occray.loading import resampling
from occray.loading.copying import tensor_on
from occray.loading.encoded import Encoded
from occray.loading.geometry import Geometry
from occray.loading.mirroring import mirror
from occray.loading.occlusions import OCCLUSIONS, Occlusion, PastedUnits
from occray.objectives.base import Batch
from occray.settings import Settings

_OCCLUSION = "occlusion."  # before the names of the occlusion's inputs

Fed = dict[str, Any]  # a batch of values for each named input of the graph


class Inputs(NamedTuple):
    """Each input costs DALI time for every face, so what no operator needs goes round it."""

    fed: Fed
    facts: dict[str, np.ndarray]  # fields of the Batch
    flips: np.ndarray | None  # the faces to mirror afterwards


class FaceGraph:
    def __init__(self, settings: Settings, stored_size: int | None) -> None:
        self.size = settings.model.image_size
        self.geometry = Geometry(settings.augment, self.size, stored_size)
        self.occlusion: Occlusion | None = None
        if settings.occlusion:
            self.occlusion = OCCLUSIONS[settings.occlusion.name](settings.occlusion, self.size, settings.seed)
        self.share = settings.occlusion.share if settings.occlusion else None
        self.adds_copies, self.in_place = settings.adds_copies, bool(self.occlusion) and not settings.adds_copies
        # Units are as likely as their mirror images, so it makes no difference whether they come before a flip.
        self._flips_last = self.occlusion is None or isinstance(self.occlusion, PastedUnits)
        first = self.geometry.draws_per_face
        self._occlusion_draws = slice(first, first + getattr(self.occlusion, "draws_per_face", 0))
        self.draws_per_face = self._occlusion_draws.stop + bool(self.share)

    def inputs(self, encoded: Encoded, uniform: np.ndarray, **facts: np.ndarray) -> Inputs:
        """Turn each face's uniform draws into the operators' arguments."""
        fed: Fed = {"encoded": encoded, **self.geometry.arguments(uniform)}
        if self.occlusion:
            arguments = self.occlusion.arguments(uniform[:, self._occlusion_draws])
            fed |= {_OCCLUSION + name: np.ascontiguousarray(values) for name, values in arguments.items()}
        if self.in_place:
            fed["chosen"] = uniform[:, -1] < self.share if self.share else facts["with_units"]
        return Inputs(fed, facts, flips=fed.pop("flip", None) if self._flips_last else None)

    def batches(self, feed: Iterator[Inputs], device: torch.device, threads: int) -> Iterator[Batch]:
        """DALI works on the next batches while the caller uses this one."""
        under_way: deque[tuple[dict[str, np.ndarray], np.ndarray | None]] = deque()

        def for_dali() -> Iterator[Fed]:
            for fed, facts, flips in feed:
                under_way.append((facts, flips))
                yield fed

        pipeline = self.pipeline(for_dali(), device, threads)
        with suppress(StopIteration):  # how DALI says that the feed has ended
            while True:
                views = [torch.from_dlpack(output.as_tensor()) for output in pipeline.run()]
                facts, flips = under_way.popleft()
                if flips is not None:
                    mirror(views, flips)
                known = {name: tensor_on(device, values) for name, values in facts.items()}
                yield Batch(**known, **dict(zip(("faces", "occluded"), views, strict=False)))

    def pipeline(self, feed: Iterator[Fed], device: torch.device, threads: int) -> Pipeline:
        """Its outputs are the faces, and their occluded copies if the recipe has those."""
        on_gpu = device.type == "cuda"
        first = next(feed)

        @pipeline_def(enable_conditionals=self.in_place)
        def graph() -> tuple:
            fed = _sources(list(first), chain([first], feed))
            return tuple(self._views(fed, self._clean(fed, on_gpu)))

        return graph(batch_size=len(first["encoded"]), num_threads=threads, device_id=device.index if on_gpu else None)

    def _views(self, fed: Fed, faces: Any) -> list[Any]:
        if self.in_place:  # noqa: SIM102  # Python decides this, and DALI the next for each face
            if fed["chosen"]:
                faces = self._occluded(fed, faces)
        return [faces, self._occluded(fed, faces)] if self.adds_copies else [faces]

    @do_not_convert
    def _occluded(self, fed: Fed, faces: Any) -> Any:
        assert self.occlusion
        arguments = {key.removeprefix(_OCCLUSION): fed[key] for key in fed if key.startswith(_OCCLUSION)}
        return self.occlusion.occlude(faces, arguments)

    @do_not_convert
    def _clean(self, fed: Fed, on_gpu: bool) -> Any:
        # `prepare` has turned every face upright, and looking for EXIF tags is not free.
        faces = fn.decoders.image(fed["encoded"], device="mixed" if on_gpu else "cpu", adjust_orientation=False)
        if "flip" in fed:
            return fn.flip(faces, horizontal=fed["flip"])
        if "region" not in fed:
            return faces
        resample = resampling.by_dali if on_gpu else resampling.by_opencv
        return resample(self.size, faces, *(fed[name] for name in ("region", "distortion") if name in fed))


@do_not_convert
def _sources(names: list[str], feed: Iterator[Fed]) -> Fed:
    values = (list(fed.values()) for fed in feed)
    return dict(zip(names, fn.external_source(values, num_outputs=len(names)), strict=True))
