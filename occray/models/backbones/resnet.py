"""BFL's ResNet-18 and OREO's ResNeXt-101. torchvision takes seconds to import, so only these networks do."""

from torch import nn

from occray.models.backbones.base import StagedBackbone, conv_bn, embedding_layers
from occray.settings import ModelSettings


def resnet18(settings: ModelSettings) -> StagedBackbone:
    """With a 3×3 first layer. At stride 1, a 112 px face gives the maps that ImageNet's 224 px do."""
    from torchvision import models

    net = models.resnet18(num_classes=settings.embedding_size)
    first = nn.Sequential(conv_bn(3, 64), nn.ReLU(), net.maxpool, net.layer1)
    neck = nn.Sequential(net.avgpool, nn.Flatten(), nn.Dropout(settings.dropout), net.fc)
    return StagedBackbone([first, net.layer2, net.layer3, net.layer4], neck)


def resnext101(settings: ModelSettings) -> StagedBackbone:
    """32×4d."""
    from torchvision.models import resnet

    net = resnet.ResNet(resnet.Bottleneck, [3, 4, 23, 3], groups=32, width_per_group=4, zero_init_residual=True)
    first = nn.Sequential(net.conv1, net.bn1, net.relu, net.maxpool, net.layer1)
    neck = nn.Sequential(net.avgpool, *embedding_layers(2048, settings.embedding_size, settings.dropout))
    return StagedBackbone([first, net.layer2, net.layer3, net.layer4], neck)
