"""BFL's ResNet-18: the ImageNet network with a 3×3 first layer."""

from torch import nn

from occray.models.backbones.base import StagedBackbone, conv_bn
from occray.settings import ModelSettings


def resnet18(settings: ModelSettings) -> StagedBackbone:
    import torchvision  # takes seconds, which runs of other networks need not pay

    net = torchvision.models.resnet18(num_classes=settings.embedding_size)
    # At stride 1, a 112 px face gives the maps that ImageNet's 224 px do.
    first = nn.Sequential(conv_bn(3, 64), nn.ReLU(), net.maxpool, net.layer1)
    neck = nn.Sequential(net.avgpool, nn.Flatten(), nn.Dropout(settings.dropout), net.fc)
    return StagedBackbone([first, net.layer2, net.layer3, net.layer4], neck)
