"""The network of `robust` on CPUs. What it would need many more faces to learn is built in."""

import torch
from torch import Tensor, nn

from occray.errors import OccrayError
from occray.models.backbones.compact import halving, residual_block
from occray.models.backbones.fixed_features import EdgeDirections, EvenLighting
from occray.settings import ModelSettings


class Banded(nn.Module):
    """Each row of the last two maps gives a part of the embedding, and a margin head classifies each part alone.

    So every band of the face must tell people apart, and an occluder spoils only the parts near it.
    One more part is a mix of them all, for what no band shows alone.
    """

    FINE_ROWS, COARSE_ROWS = 6, 3  # of those maps at 112 px; others are pooled to as many
    WHOLE_WEIGHT = 2  # of that last part in a comparison of two faces
    embedding_parts = FINE_ROWS + COARSE_ROWS + 1

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        part_size, left_over = divmod(settings.embedding_size, parts := self.embedding_parts)
        if left_over:
            raise OccrayError(f"banded has {parts} equal parts; set --model.embedding_size to a multiple of that.")
        side, swish = round(settings.image_size * 6 / 7 / EdgeDirections.CELL) * EdgeDirections.CELL, nn.Hardswish()
        border = (settings.image_size - side) // 2
        self.inside = slice(border, border + side)  # the rest is mostly hair and background
        self.edges = EdgeDirections(side)  # all that the network sees of the finest detail
        self.first = nn.Sequential(nn.AvgPool2d(2), EvenLighting(side // 2), halving(3, 32, swish))
        self.middle = nn.Sequential(
            halving(32 + EdgeDirections.DIRECTIONS, 64, swish), residual_block(64, 32, swish), halving(64, 128, swish)
        )
        self.last = halving(128, 256, swish)
        self.fine = _RowEmbeddings(128, self.FINE_ROWS, part_size, settings.dropout)
        self.coarse = _RowEmbeddings(256, self.COARSE_ROWS, part_size, settings.dropout)
        self.norm = nn.BatchNorm1d(bands_size := settings.embedding_size - part_size)
        self.whole = nn.Sequential(
            nn.Linear(bands_size, part_size, bias=False), nn.BatchNorm1d(part_size, affine=False)
        )

    def forward(self, images: Tensor) -> Tensor:
        images = images[:, :, self.inside, self.inside]
        maps = self.first(images)
        maps = self.middle(torch.cat([maps, self.edges(images).to(maps.dtype)], dim=1))
        bands = self.norm(torch.cat([self.fine(maps), self.coarse(self.last(maps))], dim=1))
        return torch.cat([bands, self.WHOLE_WEIGHT * self.whole(bands)], dim=1)


class _RowEmbeddings(nn.Module):
    """A linear layer for each row of a square map."""

    def __init__(self, channels: int, rows: int, size: int, dropout: float) -> None:
        super().__init__()
        self.pool, self.dropout, bound = nn.AdaptiveAvgPool2d(rows), nn.Dropout(dropout), (rows * channels) ** -0.5
        self.weight = nn.Parameter(torch.empty(rows, rows * channels, size).uniform_(-bound, bound))

    def forward(self, maps: Tensor) -> Tensor:  # (n, channels, height, width) -> (n, rows * size)
        # A copy, because the compiler can mistake the layout that pooling gives a 1×1 map.
        rows = self.pool(maps).permute(2, 0, 3, 1).contiguous().flatten(2)  # (rows, n, rows * channels)
        return (self.dropout(rows) @ self.weight).transpose(0, 1).flatten(1)
