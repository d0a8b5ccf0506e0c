"""LightCNN (Wu et al., 2018): max-feature-map activations and no normalisation."""

import torch
from torch import Tensor, nn

from occray.models.backbones.base import Residual, StagedBackbone, halved
from occray.settings import ModelSettings


class MaxFeatureMap(nn.Module):
    def forward(self, features: Tensor) -> Tensor:  # (n, 2c, ...) -> (n, c, ...)
        return torch.maximum(*features.chunk(2, dim=1))


class MaxPlusMeanPool(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return nn.functional.max_pool2d(maps, 2) + nn.functional.avg_pool2d(maps, 2)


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


def lightcnn29v2(settings: ModelSettings) -> StagedBackbone:
    def blocks(width: int, count: int) -> list[nn.Module]:
        return [Residual(_conv(width, width), _conv(width, width)) for _ in range(count)]

    stages = [
        nn.Sequential(_conv(3, 48, kernel=5), MaxPlusMeanPool()),
        nn.Sequential(*blocks(48, 1), _group(48, 96), MaxPlusMeanPool()),
        nn.Sequential(*blocks(96, 2), _group(96, 192), MaxPlusMeanPool()),
        nn.Sequential(*blocks(192, 3), _group(192, 128), *blocks(128, 4), _group(128, 128), MaxPlusMeanPool()),
    ]
    linear = nn.Linear(128 * (settings.image_size // 16) ** 2, settings.embedding_size)
    return StagedBackbone(stages, nn.Sequential(nn.Flatten(), nn.Dropout(settings.dropout), linear))


def _conv(inputs: int, outputs: int, kernel: int = 3) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, 2 * outputs, kernel, padding=kernel // 2), MaxFeatureMap())


def _group(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(_conv(inputs, inputs, kernel=1), _conv(inputs, outputs))
