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


def conv_bn(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs))


def halved(size: int, times: int) -> int:
    """The side after that many strides of two, each rounding up."""
    return -(-size // 2**times)
