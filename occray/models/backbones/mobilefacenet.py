"""MobileFaceNet as in its paper (Chen et al., 2018)."""

from torch import nn

from occray.models.backbones.base import Residual, StagedBackbone, conv_bn, embedding_layers, halved
from occray.settings import ModelSettings


def mobilefacenet(settings: ModelSettings) -> StagedBackbone:
    stages = [
        nn.Sequential(*_activated(3, 64, stride=2), *_activated(64, 64, groups=64)),
        _stage(64, 64, expansion=2, repeats=4),
        _stage(64, 128, expansion=4, repeats=6),
        _stage(128, 128, expansion=4, repeats=2),
    ]
    global_depthwise = nn.Conv2d(512, 512, halved(settings.image_size, 4), groups=512, bias=False)
    embedding = embedding_layers(512, settings.embedding_size, settings.dropout)
    neck = nn.Sequential(*_activated(128, 512, kernel=1), global_depthwise, nn.BatchNorm2d(512), *embedding)
    return StagedBackbone(stages, neck)


def _stage(inputs: int, width: int, expansion: int, repeats: int) -> nn.Module:
    down = nn.Sequential(*_bottleneck(inputs, expansion * inputs, width, stride=2))
    return nn.Sequential(down, *(Residual(*_bottleneck(width, 2 * width, width)) for _ in range(repeats)))


def _bottleneck(inputs: int, inner: int, outputs: int, stride: int = 1) -> list[nn.Module]:
    depthwise = _activated(inner, inner, stride=stride, groups=inner)
    return [*_activated(inputs, inner, kernel=1), *depthwise, conv_bn(inner, outputs, kernel=1)]


def _activated(inputs: int, outputs: int, **options: int) -> list[nn.Module]:
    return [conv_bn(inputs, outputs, **options), nn.PReLU(outputs)]
