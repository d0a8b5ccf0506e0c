"""OREO (Xu et al., 2020): L = L_C + L_A + L_T. With BFL's settings too, it is `oreo-bfl`."""

import torch
from torch import Tensor, nn

from occray.data.attribute_names import OCCLUDING, UNKNOWN
from occray.models.attention import AttentionNetwork, AttributeClassifier
from occray.models.backbones import normalise
from occray.objectives.attributes import attribute_loss
from occray.objectives.base import Batch, Classifying, Losses, constant
from occray.objectives.bfl import guided_loss
from occray.objectives.triplet import triplet_loss
from occray.settings import Settings


class Oreo(Classifying):
    """Under balanced sampling, faces 2i and 2i + 1 are the clean and the occluded side of a pair."""

    def __init__(self, network: nn.Module, head: nn.Module, settings: Settings) -> None:
        super().__init__(network, head)
        assert settings.oreo
        self.oreo = settings.oreo
        self.triplet_weight = constant(self.oreo.triplet_weight)
        self.triplet_margin = constant(self.oreo.triplet_margin)
        self.occluded_weight = constant(settings.bfl.occluded_weight) if settings.bfl else None
        if isinstance(network, AttentionNetwork) and self.oreo.learns_attributes:
            outputs = len(OCCLUDING) + bool(settings.oreo_bfl)  # and "has units"
            self.attribute_classifier = AttributeClassifier(network.occluder_size, outputs)

    def forward(self, batch: Batch) -> Losses:
        images, attributes = normalise(batch.faces), _attribute_labels(batch)
        extra = {}
        if isinstance(self.network, AttentionNetwork) and self.oreo.learns_attributes and attributes is not None:
            templates, occluder, *_ = self.network.attend(images)
            extra["loss_attributes"] = attribute_loss(self.attribute_classifier(occluder), attributes)
        else:
            templates = self.network(images)

        sides = templates[::2], templates[1::2], batch.labels[::2]
        if self.occluded_weight is not None:
            identity = guided_loss(self, *sides, self.occluded_weight)
        else:
            identity = {"loss": self.classify(templates, batch.labels).mean()}
        if self.oreo.triplet:
            extra["loss_triplet"] = self.triplet_weight * triplet_loss(*sides, self.triplet_margin, self.shares)
        return identity | extra | {"loss_identity": identity["loss"], "loss": sum(extra.values(), identity["loss"])}


def _attribute_labels(batch: Batch) -> Tensor | None:
    """Units may hide a face's attributes, so those become unknown, and "has units" is added as a label."""
    if batch.with_units is None or batch.attributes is None:
        return batch.attributes
    chosen = batch.with_units.bool()[:, None]
    return torch.cat([batch.attributes.masked_fill(chosen, UNKNOWN), chosen.to(torch.int8)], dim=1)
