"""Losses over a network and a head."""

from occray.models.heads import build_head
from occray.models.networks import build_network, network_kind
from occray.objectives.attributes import Attributes
from occray.objectives.base import Objective
from occray.objectives.bfl import BiasedGuidance
from occray.objectives.identity import Identity
from occray.objectives.oreo import Oreo
from occray.settings import Settings


def build_objective(settings: Settings, classes: int) -> Objective:
    network = build_network(settings.model, network_kind(settings))
    if not settings.head:
        return Attributes(network)
    head = build_head(settings.head, settings.model.embedding_size, classes)
    if settings.oreo:
        return Oreo(network, head, settings)
    if settings.bfl:
        return BiasedGuidance(network, head, settings.bfl.occluded_weight)
    return Identity(network, head)
