"""ArcFace's improved ResNets (Deng et al., 2019). The parts are named as in arcface_torch, so its weights fit."""

from torch import Tensor, nn

from occray.models.backbones.base import conv_bn, halved
from occray.settings import ModelSettings

BLOCKS = {18: (2, 2, 2, 2), 50: (3, 4, 14, 3), 100: (3, 13, 30, 3)}


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.bn1 = nn.BatchNorm2d(inputs)
        self.conv1, self.bn2 = conv_bn(inputs, outputs)
        self.prelu = nn.PReLU(outputs)
        self.conv2, self.bn3 = conv_bn(outputs, outputs, stride=stride)
        self.downsample = conv_bn(inputs, outputs, kernel=1, stride=stride) if stride > 1 else nn.Identity()

    def forward(self, maps: Tensor) -> Tensor:
        inner = self.prelu(self.bn2(self.conv1(self.bn1(maps))))
        return self.downsample(maps) + self.bn3(self.conv2(inner))


class IResNet(nn.Module):
    def __init__(self, settings: ModelSettings, depth: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv_bn(3, 64)
        self.prelu = nn.PReLU(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(Block(inputs, width, stride=2), *(Block(width, width) for _ in range(blocks - 1)))
            for inputs, width, blocks in zip((64, 64, 128, 256), (64, 128, 256, 512), BLOCKS[depth], strict=True)
        )
        self.bn2 = nn.BatchNorm2d(512)
        self.dropout = nn.Dropout(settings.dropout)
        self.fc = nn.Linear(512 * halved(settings.image_size, 4) ** 2, settings.embedding_size)
        self.features = nn.BatchNorm1d(settings.embedding_size)
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.normal_(module.weight, std=0.1)  # the scale that SGD at 0.1 is tuned to

    def forward(self, images: Tensor) -> Tensor:
        return self.forward_stages(images)[1]

    def forward_stages(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        maps = [self.prelu(self.bn1(self.conv1(images)))]
        for layer in (self.layer1, self.layer2, self.layer3, self.layer4):
            maps.append(layer(maps[-1]))
        return maps[1:], self.features(self.fc(self.dropout(self.bn2(maps[-1]).flatten(1))))
