"""A backbone, a head and an occlusion of one's own.

occray train --plugin examples/my_parts.py --model.backbone plain8 --head.name normface --occlusion.name bar ...
"""

from typing import Any

import numpy as np
import torch
from nvidia.dali import fn
from torch import Tensor, nn

import occray
from occray.models.backbones.base import StagedBackbone, conv_bn, embedding_layers
from occray.settings import HeadSettings, ModelSettings, OcclusionSettings


@occray.register_backbone("plain8")
def plain8(settings: ModelSettings) -> nn.Module:
    stages = [
        nn.Sequential(conv_bn(inputs, width, stride=2), nn.ReLU(), conv_bn(width, width), nn.ReLU())
        for inputs, width in [(3, 16), (16, 32), (32, 64), (64, 128)]
    ]
    neck = nn.Sequential(nn.AdaptiveAvgPool2d(1), *embedding_layers(128, settings.embedding_size, settings.dropout))
    return StagedBackbone(stages, neck)


@occray.register_head("normface")
class NormFace(nn.Module):
    def __init__(self, embedding_size: int, classes: int, settings: HeadSettings) -> None:
        super().__init__()
        self.centres = nn.Parameter(0.01 * torch.randn(classes, embedding_size))
        self.scale = settings.scale or 16.0

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        return self.scale * nn.functional.normalize(embeddings) @ nn.functional.normalize(self.centres).T


@occray.register_occlusion("bar")
class Bar:
    """A black bar across the face, a quarter of its height."""

    draws_per_face = 1

    def __init__(self, settings: OcclusionSettings, image_size: int, seed: int) -> None:
        self.size = image_size

    def arguments(self, uniform: np.ndarray) -> dict[str, np.ndarray]:
        return {"top": uniform * np.float32(0.75 * self.size)}

    def occlude(self, faces: Any, arguments: dict[str, Any]) -> Any:
        return fn.erase(faces, anchor=arguments["top"], shape=[self.size / 4], axis_names="H")
