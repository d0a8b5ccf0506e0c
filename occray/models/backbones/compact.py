"""Networks of six convolutions, sized for training on CPUs. For the same time, more epochs beat more depth."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from occray.errors import OccrayError
from occray.models.backbones.base import Residual, StagedBackbone, conv_bn, embedding_layers, halved
from occray.settings import ModelSettings


def compact(settings: ModelSettings) -> StagedBackbone:
    features = 256 * halved(settings.image_size, 4) ** 2
    neck = nn.Sequential(*embedding_layers(features, settings.embedding_size, settings.dropout))
    return StagedBackbone(_stages(nn.ReLU), neck)


class Banded(nn.Module):
    """Each row of the last two maps gives a part of the embedding, and a margin head classifies each part alone.

    So every band of the face must tell people apart, and an occluder spoils only the parts near it.
    """

    FINE_ROWS, COARSE_ROWS = 7, 4  # of those maps at 64 px; others are pooled to as many
    embedding_parts = FINE_ROWS + COARSE_ROWS

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        part_size, left_over = divmod(settings.embedding_size, parts := self.embedding_parts)
        if left_over:
            raise OccrayError(f"banded has {parts} equal parts; set --model.embedding_size to a multiple of that.")
        border = settings.image_size // 16  # mostly hair and background
        self.inside = slice(border, -border)
        *early, self.last = _stages(nn.Hardswish)
        self.early = nn.Sequential(*early)
        self.fine = _RowEmbeddings(128, self.FINE_ROWS, part_size, settings.dropout)
        self.coarse = _RowEmbeddings(256, self.COARSE_ROWS, part_size, settings.dropout)
        self.norm = nn.BatchNorm1d(settings.embedding_size)

    def forward(self, images: Tensor) -> Tensor:
        maps = self.early(images[:, :, self.inside, self.inside])
        return self.norm(torch.cat([self.fine(maps.relu()), self.coarse(self.last(maps))], dim=1))


class _RowEmbeddings(nn.Module):
    """A linear layer for each row of a square map."""

    def __init__(self, channels: int, rows: int, size: int, dropout: float) -> None:
        super().__init__()
        self.pool, self.dropout, bound = nn.AdaptiveAvgPool2d(rows), nn.Dropout(dropout), (rows * channels) ** -0.5
        self.weight = nn.Parameter(torch.empty(rows, rows * channels, size).uniform_(-bound, bound))

    def forward(self, maps: Tensor) -> Tensor:  # (n, channels, height, width) -> (n, rows * size)
        rows = self.pool(maps).permute(2, 0, 3, 1).flatten(2)  # (rows, n, rows * channels)
        return (self.dropout(rows) @ self.weight).transpose(0, 1).flatten(1)


def _stages(activation: Callable[[], nn.Module]) -> list[nn.Module]:
    def down(inputs: int, outputs: int, *rest: nn.Module) -> nn.Module:
        return nn.Sequential(conv_bn(inputs, outputs, stride=2), activation(), *rest)

    last = nn.BatchNorm2d(128)
    nn.init.zeros_(last.weight)  # the block starts as the identity
    block = Residual(conv_bn(128, 128), activation(), nn.Conv2d(128, 128, 3, padding=1, bias=False), last)
    return [down(3, 32), down(32, 64), down(64, 128, block), down(128, 256)]
