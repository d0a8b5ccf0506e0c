"""What a run trains and saves: a backbone, alone or inside OREO's attention or an attribute predictor."""

from typing import Literal

from torch import Tensor, nn

from occray.data.attribute_names import OCCLUDING
from occray.models.attention import AttentionNetwork
from occray.models.backbones import build_backbone
from occray.settings import ModelSettings, Settings

Kind = Literal["plain", "attention", "attributes"]


class AttributePredictor(nn.Module):
    def __init__(self, backbone: nn.Module, settings: ModelSettings) -> None:
        super().__init__()
        self.backbone = backbone
        self.classifier = nn.Linear(settings.embedding_size, len(OCCLUDING))
        nn.init.constant_(self.classifier.bias, -3)  # each attribute is rare

    def forward(self, images: Tensor) -> Tensor:  # (n, 3, size, size) -> (n, 5) logits
        return self.classifier(self.backbone(images))


def network_kind(settings: Settings) -> Kind:
    if not settings.head:
        return "attributes"
    return "attention" if settings.oreo and settings.oreo.attention else "plain"


def build_network(settings: ModelSettings, kind: Kind) -> nn.Module:
    backbone = build_backbone(settings)
    if kind == "plain":
        return backbone
    return {"attention": AttentionNetwork, "attributes": AttributePredictor}[kind](backbone, settings)
