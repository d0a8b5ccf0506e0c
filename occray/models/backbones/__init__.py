"""Networks from a face to an embedding, by name."""

from collections.abc import Callable

from torch import Tensor, nn

from occray.errors import unknown_name
from occray.models.backbones.compact import compact
from occray.models.backbones.lightcnn import lightcnn9
from occray.models.backbones.resnet import resnet18
from occray.settings import ModelSettings

BACKBONES: dict[str, Callable[[ModelSettings], nn.Module]] = {
    "compact": compact,
    "lightcnn9": lightcnn9,
    "resnet18": resnet18,
}


def build_backbone(settings: ModelSettings) -> nn.Module:
    if settings.backbone not in BACKBONES:
        raise unknown_name("backbone", settings.backbone, BACKBONES)
    return BACKBONES[settings.backbone](settings)


def normalise(faces: Tensor) -> Tensor:
    """(n, size, size, 3) uint8 RGB to (n, 3, size, size) in [-1, 1]. The memory stays channels-last."""
    return faces.permute(0, 3, 1, 2) / 127.5 - 1
