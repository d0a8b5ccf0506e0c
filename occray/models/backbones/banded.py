"""The network of `robust` on CPUs. What it would need many more faces to learn is built in."""

import torch
from torch import Tensor, nn

from occray.errors import OccrayError
from occray.models.backbones.compact import halving, residual_block
from occray.settings import ModelSettings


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
        border, swish = settings.image_size // 16, nn.Hardswish()
        self.inside = slice(border, -border)  # the rest is mostly hair and background
        self.early = nn.Sequential(
            EvenLighting(settings.image_size - 2 * border),
            halving(3, 32, swish),
            halving(32, 64, swish),
            residual_block(64, swish),
            halving(64, 128, swish),
        )
        self.last = halving(128, 256, swish)
        self.fine = _RowEmbeddings(128, self.FINE_ROWS, part_size, settings.dropout)
        self.coarse = _RowEmbeddings(256, self.COARSE_ROWS, part_size, settings.dropout)
        self.norm = nn.BatchNorm1d(settings.embedding_size)

    def forward(self, images: Tensor) -> Tensor:
        maps = self.early(images[:, :, self.inside, self.inside])
        return self.norm(torch.cat([self.fine(maps), self.coarse(self.last(maps))], dim=1))


class EvenLighting(nn.Module):
    """From RGB in [-1, 1] to local contrast, red less green, and blue less green. It learns nothing."""

    BLACK = -1.1  # a little under the darkest value, where the logarithm is not yet steep
    LEAST_VARIANCE = 0.002  # keeps noise on even skin from counting as contrast

    def __init__(self, size: int) -> None:
        super().__init__()
        self.near, self.around = (nn.Buffer(_box_filter(size, size // part), persistent=False) for part in (16, 12))

    def forward(self, images: Tensor) -> Tensor:
        red, green, blue = images.unbind(dim=1)  # each (n, size, size)
        with torch.autocast(images.device.type, enabled=False):  # the contrast is a small difference
            brightness = ((red + green + blue) / 3 - self.BLACK).log()  # light multiplies, so here it adds
            detail = brightness - self.near @ brightness @ self.near.T
            contrast = detail * (self.around @ detail.square() @ self.around.T + self.LEAST_VARIANCE).rsqrt()
        return torch.stack([contrast, red - green, blue - green], dim=3).permute(0, 3, 1, 2)  # channels-last


def _box_filter(size: int, radius: int) -> Tensor:
    """(size, size), to average along one axis. On one channel, two products are many times faster than pooling."""
    within = torch.ones(size, size).tril(radius).triu(-radius)
    return within / within.sum(dim=1, keepdim=True)


class _RowEmbeddings(nn.Module):
    """A linear layer for each row of a square map."""

    def __init__(self, channels: int, rows: int, size: int, dropout: float) -> None:
        super().__init__()
        self.pool, self.dropout, bound = nn.AdaptiveAvgPool2d(rows), nn.Dropout(dropout), (rows * channels) ** -0.5
        self.weight = nn.Parameter(torch.empty(rows, rows * channels, size).uniform_(-bound, bound))

    def forward(self, maps: Tensor) -> Tensor:  # (n, channels, height, width) -> (n, rows * size)
        rows = self.pool(maps).permute(2, 0, 3, 1).flatten(2)  # (rows, n, rows * channels)
        return (self.dropout(rows) @ self.weight).transpose(0, 1).flatten(1)
