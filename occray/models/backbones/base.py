"""What the backbones share."""

from collections.abc import Sequence

from torch import Tensor, nn


class StagedBackbone(nn.Module):
    """Stages of falling resolution, then a neck that turns the last map into an embedding."""

    def __init__(self, stages: Sequence[nn.Module], neck: nn.Module) -> None:
        super().__init__()
        self.stages = nn.Sequential(*stages)
        self.neck = neck

    def forward(self, images: Tensor) -> Tensor:  # (n, 3, size, size) -> (n, embedding)
        return self.neck(self.stages(images))

    def forward_stages(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        """Each stage's (n, channels, height, width) map, and the embedding. OREO's attention needs this method."""
        maps = [images]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:], self.neck(maps[-1])


class Residual(nn.Sequential):
    def forward(self, maps: Tensor) -> Tensor:
        return maps + super().forward(maps)


def conv_bn(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, groups: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


def embedding_layers(features: int, embedding_size: int, dropout: float) -> list[nn.Module]:
    linear = nn.Linear(features, embedding_size, bias=False)
    return [nn.Flatten(), nn.Dropout(dropout), linear, nn.BatchNorm1d(embedding_size)]


def halved(size: int, times: int) -> int:
    """The side after that many strides of two, each rounding up."""
    return -(-size // 2**times)
