"""Plan, feed and graph joined: one worker's batches for a range of steps."""

import hashlib
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch

from occray.data.attribute_names import UNKNOWN
from occray.data.attributes import read_attributes
from occray.data.cache import origin_of
from occray.data.split import hold_out
from occray.data.store import Store
from occray.errors import OccrayError
from occray.loading.copying import copied_to
from occray.loading.encoded import Encoded
from occray.loading.feed import encoded_batches
from occray.loading.graph import FaceGraph, Inputs
from occray.loading.occlusions import BlendedShapes
from occray.loading.pair_plan import PairPlan
from occray.loading.plan import Choice, EpochPlan
from occray.objectives.base import Batch
from occray.settings import Settings
from occray.share import Share

BURST_STEPS = 8


@dataclass(frozen=True)
class Loader:
    """Made once by the driver. Its arrays reach the workers through Ray's shared memory."""

    settings: Settings
    store: Store
    plan: EpochPlan
    graph: FaceGraph
    attributes: np.ndarray | None  # (images, 5), where the recipe uses them

    def batches(self, share: Share, steps: range, device: torch.device, threads: int) -> Generator[Batch, None, None]:
        graph_device = torch.device("cpu") if self.settings.loader.on_cpu else device
        if device.type == "cpu":
            threads = 1  # outruns any model on a CPU, and more would cost a sixth more CPU time
        encoded = encoded_batches(self.store, self.plan, share, steps, for_cpu=graph_device.type == "cpu")
        with closing(encoded):  # ends Ray Data's thread
            feed = (self.inputs(step, share, *each) for step, each in zip(steps, encoded, strict=True))
            batches = self.graph.batches(_in_bursts(feed), graph_device, threads)
            yield from batches if graph_device == device else copied_to(device, batches)

    def data_facts(self) -> dict[str, str | None]:
        """What a resumed command must find unchanged, and where the store was."""
        labels = None if self.attributes is None else hashlib.sha256(self.attributes.tobytes()).hexdigest()
        faces = {"store": str(origin_of(self.store)), "data": self.store.manifest.fingerprint}
        cutouts = self.graph.occlusion.shapes.fingerprint if isinstance(self.graph.occlusion, BlendedShapes) else None
        return faces | {"attributes": labels, "cutouts": cutouts}

    def inputs(self, step: int, share: Share, faces: Encoded, choice: Choice) -> Inputs:
        facts = {"labels": self.plan.split.labels(self.store.identity[choice.rows])}
        if self.attributes is not None:
            facts["attributes"] = self.attributes[choice.rows]
        if self.settings.oreo_bfl:
            facts["with_units"] = choice.with_units.view(np.uint8)
        return self.graph.inputs(faces, self.plan.uniform(step, share, self.graph.draws_per_face), **facts)


def _in_bursts(feed: Iterator[Inputs]) -> Iterator[Inputs]:
    """A step empties the processor's caches, so several steps' inputs are cheaper to make together."""
    while burst := list(islice(feed, BURST_STEPS)):
        yield from burst


def plan_loader(settings: Settings, store: Store) -> Loader:
    attributes = _attributes(settings, store) if settings.uses_attributes else None
    plan = EpochPlan(hold_out(store.identity, settings.validation.identities), settings.train.batch_size, settings.seed)
    if settings.paired and attributes is not None:
        unit_probability = settings.oreo_bfl.unit_probability if settings.oreo_bfl else None
        plan = PairPlan.of(plan, store.identity, (attributes == 1).any(axis=1), unit_probability)
    return Loader(settings, store, plan, FaceGraph(settings, store.manifest.image_size), attributes)


def _attributes(settings: Settings, store: Store) -> np.ndarray:
    trains_predictor = settings.head is None
    attributes = read_attributes(store, predicted=not trains_predictor)
    if settings.oreo_bfl or (attributes != UNKNOWN).any():
        return attributes
    if trains_predictor:
        raise OccrayError(f"{origin_of(store)} has no given attributes; add `--attributes FILE` to `occray prepare`.")
    raise OccrayError(
        f"recipe 'oreo' needs attribute labels; make them with `occray label {origin_of(store)} --model RUN`, "
        "or use --recipe oreo-bfl, which needs none."
    )
