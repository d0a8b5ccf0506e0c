"""Losses over a backbone and a head."""

from occray.models.backbones import build_backbone
from occray.models.heads import build_head
from occray.objectives.base import Objective
from occray.objectives.bfl import BiasedGuidance
from occray.objectives.identity import Identity
from occray.settings import Settings


def build_objective(settings: Settings, classes: int) -> Objective:
    backbone = build_backbone(settings.model)
    head = build_head(settings.head, settings.model.embedding_size, classes)
    if settings.bfl:
        return BiasedGuidance(backbone, head, settings.bfl.occluded_weight)
    return Identity(backbone, head)
