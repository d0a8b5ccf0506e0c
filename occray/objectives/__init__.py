"""Losses over a network and a head."""

from functools import partial

import torch
from torch import nn

from occray.errors import OccrayError
from occray.models.heads import build_head
from occray.models.networks import build_network, network_kind
from occray.objectives.attributes import Attributes
from occray.objectives.base import Classifying, Objective
from occray.objectives.bfl import BiasedGuidance
from occray.objectives.identity import Identity
from occray.objectives.oreo import Oreo
from occray.objectives.partial_fc import ClassSample
from occray.settings import Settings
from occray.share import ALONE, Share


def build_objective(settings: Settings, classes: int, share: Share = ALONE) -> Objective:
    network = build_network(settings.model, network_kind(settings))
    if not settings.head:
        return Attributes(network)
    parts = getattr(network, "embedding_parts", 1)
    build = partial(build_head, settings.head, settings.model.embedding_size, parts=parts)
    if not settings.head.sample_rate:
        return _classifying(network, build(classes), settings)
    sample = ClassSample(classes, share, settings.head.sample_rate, settings.train.batch_size)
    objective = _classifying(network, sample.build_head(build, settings.seed), settings)
    objective.sample = sample
    return objective


def _classifying(network: nn.Module, head: nn.Module, settings: Settings) -> Classifying:
    if settings.oreo:
        return Oreo(network, head, settings)
    if settings.bfl:
        return BiasedGuidance(network, head, settings.bfl.occluded_weight)
    return Identity(network, head)


@torch.no_grad()
def check_objective(settings: Settings) -> None:
    """Build it and embed two faces, so that settings which don't fit together are refused before any worker starts."""
    model = settings.model
    try:
        network = build_objective(settings, classes=2).network.eval()
        shape = network(torch.zeros(2, 3, model.image_size, model.image_size)).shape
    except (RuntimeError, AssertionError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise OccrayError(f"{model.backbone} cannot be run at --model.image_size {model.image_size}: {cause}") from None
    if settings.head and shape != (2, model.embedding_size):
        raise OccrayError(f"{model.backbone} gives {list(shape)} for two faces, not [2, {model.embedding_size}].")
