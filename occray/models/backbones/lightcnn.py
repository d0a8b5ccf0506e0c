"""LightCNN (Wu et al., 2018): max-feature-map activations and no normalisation."""

import torch
from torch import Tensor, nn

from occray.models.backbones.base import StagedBackbone, halved
from occray.settings import ModelSettings


class MaxFeatureMap(nn.Module):
    def forward(self, features: Tensor) -> Tensor:  # (n, 2c, ...) -> (n, c, ...)
        return torch.maximum(*features.chunk(2, dim=1))


def lightcnn9(settings: ModelSettings) -> StagedBackbone:
    def pool() -> nn.Module:
        return nn.MaxPool2d(2, ceil_mode=True)

    stages = [
        nn.Sequential(_conv(3, 48, kernel=5), pool()),
        nn.Sequential(_group(48, 96), pool()),
        nn.Sequential(_group(96, 192), pool()),
        nn.Sequential(_group(192, 128), _group(128, 128), pool()),
    ]
    neck = nn.Sequential(
        nn.Flatten(),
        nn.Dropout(settings.dropout),
        nn.Linear(128 * halved(settings.image_size, 4) ** 2, 2 * settings.embedding_size),
        MaxFeatureMap(),
    )
    return StagedBackbone(stages, neck)


def _conv(inputs: int, outputs: int, kernel: int = 3) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, 2 * outputs, kernel, padding=kernel // 2), MaxFeatureMap())


def _group(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(_conv(inputs, inputs, kernel=1), _conv(inputs, outputs))
