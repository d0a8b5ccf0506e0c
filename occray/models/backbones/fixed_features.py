"""First layers that learn nothing. They take (n, 3, size, size) RGB in [-1, 1], and hardly depend on its lighting."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

BLACK = -1.1  # a little under the darkest value, where the logarithm is not yet steep


class EvenLighting(nn.Module):
    """Local contrast, red less green, and blue less green."""

    LEAST_VARIANCE = 0.002  # keeps noise on even skin from counting as contrast

    def __init__(self, size: int) -> None:
        super().__init__()
        self.near, self.around = (nn.Buffer(_box_filter(size, size // part), persistent=False) for part in (20, 13))

    def forward(self, images: Tensor) -> Tensor:
        red, green, blue = images.unbind(dim=1)  # each (n, size, size)
        with torch.autocast(images.device.type, enabled=False):  # the contrast is a small difference
            brightness = _brightness(images)
            detail = brightness - _filtered(brightness, self.near)
            contrast = detail * (_filtered(detail.square(), self.around) + self.LEAST_VARIANCE).rsqrt()
        return torch.stack([contrast, red - green, blue - green], dim=3).permute(0, 3, 1, 2)  # channels-last


class EdgeDirections(nn.Module):
    """For each cell of 4×4 pixels, how much of the edges around it lies there and faces each way, as in SIFT."""

    DIRECTIONS, CELL = 8, 4
    LEAST_STRENGTH = 0.01  # keeps noise on even skin from counting as edges

    def __init__(self, size: int) -> None:
        super().__init__()
        angles = torch.arange(self.DIRECTIONS).view(-1, 1, 1) * (2 * math.pi / self.DIRECTIONS)
        self.right, self.down = nn.Buffer(angles.cos(), persistent=False), nn.Buffer(angles.sin(), persistent=False)
        self.cells = nn.Buffer(_gaussian_filter(size, 2.0, stride=self.CELL), persistent=False)
        self.around = nn.Buffer(_gaussian_filter(len(self.cells), 1.5, stride=1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:  # -> (n, DIRECTIONS, size / CELL, size / CELL)
        brightness = functional.pad(_brightness(images)[:, None], (1, 1, 1, 1), "replicate")
        right = brightness[..., 1:-1, 2:] - brightness[..., 1:-1, :-2]
        down = brightness[..., 2:, 1:-1] - brightness[..., :-2, 1:-1]
        next_direction = math.cos(2 * math.pi / self.DIRECTIONS) * (right.square() + down.square()).sqrt()
        votes = (right * self.right + down * self.down - next_direction).relu()  # for the nearest two directions
        votes = _filtered(votes, self.cells)
        shares = votes / (_filtered(votes.sum(dim=1, keepdim=True), self.around) + self.LEAST_STRENGTH)
        return ((shares + 1e-4).sqrt() * 4 - 1).contiguous(memory_format=torch.channels_last)


def _brightness(images: Tensor) -> Tensor:
    red, green, blue = images.unbind(dim=1)
    return ((red + green + blue) / 3 - BLACK).log()  # light multiplies, so here it adds


def _filtered(maps: Tensor, along_one_axis: Tensor) -> Tensor:
    """On few channels, two products are many times faster than pooling or a convolution."""
    return along_one_axis @ (maps @ along_one_axis.T)


def _box_filter(size: int, radius: int) -> Tensor:
    return functional.normalize(torch.ones(size, size).tril(radius).triu(-radius), p=1)


def _gaussian_filter(size: int, deviation: float, stride: int) -> Tensor:
    places = torch.arange(size)
    distances = places[::stride, None] + (stride - 1) / 2 - places
    # Without the cut, its tails are denormal numbers, which slow a CPU many times over.
    return functional.normalize((-0.5 * (distances / deviation) ** 2).exp() * (distances.abs() < 4 * deviation), p=1)
