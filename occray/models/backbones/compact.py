"""A network of six convolutions, sized for training on CPUs. For the same time, more epochs beat more depth."""

from torch import nn

from occray.models.backbones.base import Residual, StagedBackbone, conv_bn, embedding_layers, halved
from occray.settings import ModelSettings


def compact(settings: ModelSettings) -> StagedBackbone:
    relu = nn.ReLU()  # the order in which layers are built decides a seed's weights
    block, features = residual_block(128, 128, relu), 256 * halved(settings.image_size, 4) ** 2
    neck = nn.Sequential(*embedding_layers(features, settings.embedding_size, settings.dropout))
    stages = [
        halving(3, 32, relu),
        halving(32, 64, relu),
        halving(64, 128, relu).append(block),
        halving(128, 256, relu),
    ]
    return StagedBackbone(stages, neck)


def halving(inputs: int, outputs: int, activation: nn.Module) -> nn.Sequential:
    return nn.Sequential(conv_bn(inputs, outputs, stride=2), activation)


def residual_block(channels: int, inner: int, activation: nn.Module) -> Residual:
    block = Residual(conv_bn(channels, inner), activation, *conv_bn(inner, channels))
    nn.init.zeros_(block[-1].get_parameter("weight"))  # it starts as the identity
    return block
