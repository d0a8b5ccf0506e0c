"""A network of six convolutions, sized for training on CPUs. For the same time, more epochs beat more depth."""

from torch import nn

from occray.models.backbones.base import Residual, StagedBackbone, conv_bn, embedding_layers, halved
from occray.settings import ModelSettings


def compact(settings: ModelSettings) -> StagedBackbone:
    def down(inputs: int, outputs: int, *rest: nn.Module) -> nn.Module:
        return nn.Sequential(conv_bn(inputs, outputs, stride=2), nn.ReLU(), *rest)

    last = nn.BatchNorm2d(128)
    nn.init.zeros_(last.weight)  # the block starts as the identity
    block = Residual(conv_bn(128, 128), nn.ReLU(), nn.Conv2d(128, 128, 3, padding=1, bias=False), last)
    features = 256 * halved(settings.image_size, 4) ** 2
    neck = nn.Sequential(*embedding_layers(features, settings.embedding_size, settings.dropout))
    return StagedBackbone([down(3, 32), down(32, 64), down(64, 128, block), down(128, 256)], neck)
