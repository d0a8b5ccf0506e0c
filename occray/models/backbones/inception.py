"""Inception-ResNet-v1 (Szegedy et al., 2017), with the widths and residual scales that FaceNet's models have."""

import torch
from torch import Tensor, nn

from occray.models.backbones.base import StagedBackbone, embedding_layers
from occray.settings import ModelSettings

# A layer is (outputs, kernel), padded to keep the size, or (outputs, kernel, stride) with no padding.
Layer = tuple[int, int | tuple[int, int]] | tuple[int, int, int]

BLOCK_A: list[list[Layer]] = [[(32, 1)], [(32, 1), (32, 3)], [(32, 1), (32, 3), (32, 3)]]
BLOCK_B: list[list[Layer]] = [[(128, 1)], [(128, 1), (128, (1, 7)), (128, (7, 1))]]
BLOCK_C: list[list[Layer]] = [[(192, 1)], [(192, 1), (192, (1, 3)), (192, (3, 1))]]
REDUCTION_A: list[list[Layer]] = [[(384, 3, 2)], [(192, 1), (192, 3), (256, 3, 2)]]
REDUCTION_B: list[list[Layer]] = [[(256, 1), (384, 3, 2)], [(256, 1), (256, 3, 2)], [(256, 1), (256, 3), (256, 3, 2)]]


class Branches(nn.ModuleList):
    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([branch(maps) for branch in self], dim=1)


class Block(nn.Module):
    def __init__(self, width: int, branches: list[list[Layer]], scale: float, activated: bool = True) -> None:
        super().__init__()
        self.branches = Branches(_chain(width, layers) for layers in branches)
        self.merge = nn.Conv2d(sum(layers[-1][0] for layers in branches), width, 1)
        self.scale, self.activation = scale, nn.ReLU() if activated else nn.Identity()

    def forward(self, maps: Tensor) -> Tensor:
        return self.activation(maps + self.scale * self.merge(self.branches(maps)))


def inception_resnet_v1(settings: ModelSettings) -> StagedBackbone:
    stem = nn.Sequential(
        _chain(3, [(32, 3, 2), (32, 3, 1), (64, 3)]), nn.MaxPool2d(3, 2), _chain(64, [(80, 1), (192, 3, 1)])
    )
    stages = [
        stem,
        nn.Sequential(_chain(192, [(256, 3, 2)]), *(Block(256, BLOCK_A, 0.17) for _ in range(5))),
        nn.Sequential(_reduction(256, REDUCTION_A), *(Block(896, BLOCK_B, 0.1) for _ in range(10))),
        nn.Sequential(_reduction(896, REDUCTION_B), *(Block(1792, BLOCK_C, 0.2) for _ in range(5))),
    ]
    embedding = embedding_layers(1792, settings.embedding_size, settings.dropout)
    neck = nn.Sequential(Block(1792, BLOCK_C, 1.0, activated=False), nn.AdaptiveAvgPool2d(1), *embedding)
    return StagedBackbone(stages, neck)


def _reduction(inputs: int, branches: list[list[Layer]]) -> nn.Module:
    return Branches([*(_chain(inputs, layers) for layers in branches), nn.MaxPool2d(3, 2)])


def _chain(inputs: int, layers: list[Layer]) -> nn.Module:
    chain = nn.Sequential()
    for outputs, kernel, *stride in layers:
        conv = nn.Conv2d(inputs, outputs, kernel, stride[0] if stride else 1, 0 if stride else "same", bias=False)
        chain.extend([conv, nn.BatchNorm2d(outputs, eps=1e-3), nn.ReLU()])
        inputs = outputs
    return chain
