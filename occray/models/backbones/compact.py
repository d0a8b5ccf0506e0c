"""Networks of six convolutions, sized for training on CPUs. For the same time, more epochs beat more depth."""

from torch import Tensor, nn

from occray.models.backbones.base import Residual, StagedBackbone, conv_bn, embedding_layers, halved
from occray.settings import ModelSettings

HALF_ROWS, HALF_COLUMNS = (1 / 12, 35 / 36), (1 / 9, 5 / 9)  # of an aligned face: no background, and all of the nose


def compact(settings: ModelSettings) -> StagedBackbone:
    return _six_convolutions(settings, settings.image_size, settings.image_size, nn.ReLU)


class HalfFace(nn.Module):
    """Learns from left halves, which flips make of either side, and embeds a face as the sum of its two halves.

    A face costs half as much to learn from, and each side has to identify it without the other.
    """

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self._rows, self._columns = (
            slice(*(round(share * settings.image_size) for share in ends)) for ends in (HALF_ROWS, HALF_COLUMNS)
        )
        height, width = (each.stop - each.start for each in (self._rows, self._columns))
        self.of_half = _six_convolutions(settings, height, width, nn.SiLU)

    def forward(self, images: Tensor) -> Tensor:
        left = self._embed_left(images)
        return left if self.training else left + self._embed_left(images.flip(3))

    def _embed_left(self, images: Tensor) -> Tensor:
        return self.of_half(images[:, :, self._rows, self._columns])


def _six_convolutions(settings: ModelSettings, height: int, width: int, activation: type[nn.Module]) -> StagedBackbone:
    def down(inputs: int, outputs: int, *rest: nn.Module) -> nn.Module:
        return nn.Sequential(conv_bn(inputs, outputs, stride=2), activation(), *rest)

    last = nn.BatchNorm2d(128)
    nn.init.zeros_(last.weight)  # the block starts as the identity
    block = Residual(conv_bn(128, 128), activation(), nn.Conv2d(128, 128, 3, padding=1, bias=False), last)
    features = 256 * halved(height, 4) * halved(width, 4)
    neck = nn.Sequential(*embedding_layers(features, settings.embedding_size, settings.dropout))
    return StagedBackbone([down(3, 32), down(32, 64), down(64, 128, block), down(128, 256)], neck)
