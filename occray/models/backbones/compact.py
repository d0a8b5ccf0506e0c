"""A residual network of six convolutions, sized for training on CPUs."""

from torch import Tensor, nn

from occray.models.backbones.base import StagedBackbone, conv_bn, halved
from occray.settings import ModelSettings

WIDTHS = (32, 64, 128, 256)
BLOCKS = (0, 0, 1, 0)  # for the same CPU time, more epochs beat more depth


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        last = nn.BatchNorm2d(width)
        nn.init.zeros_(last.weight)  # the block starts as the identity
        self.branch = nn.Sequential(
            conv_bn(width, width), nn.ReLU(), nn.Conv2d(width, width, 3, 1, 1, bias=False), last
        )

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.branch(maps)


def compact(settings: ModelSettings) -> StagedBackbone:
    stages = [
        nn.Sequential(conv_bn(inputs, width, stride=2), nn.ReLU(), *(Residual(width) for _ in range(blocks)))
        for inputs, width, blocks in zip((3, *WIDTHS[:-1]), WIDTHS, BLOCKS, strict=True)
    ]
    neck = nn.Sequential(
        nn.Flatten(),
        nn.Dropout(settings.dropout),
        nn.Linear(WIDTHS[-1] * halved(settings.image_size, 4) ** 2, settings.embedding_size, bias=False),
        nn.BatchNorm1d(settings.embedding_size),
    )
    return StagedBackbone(stages, neck)
