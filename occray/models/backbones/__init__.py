"""Networks from a face to an embedding, by name."""

from functools import partial

from torch import Tensor, nn

from occray.models.backbones import timm_models
from occray.models.backbones.banded import Banded
from occray.models.backbones.compact import compact
from occray.models.backbones.inception import inception_resnet_v1
from occray.models.backbones.iresnet import IResNet
from occray.models.backbones.lightcnn import lightcnn9, lightcnn29v2
from occray.models.backbones.mobilefacenet import mobilefacenet
from occray.models.backbones.resnet import resnet18, resnext101
from occray.registry import Registry
from occray.settings import ModelSettings

BACKBONES = Registry(
    "backbone",
    {
        "compact": compact,
        "banded": Banded,
        "lightcnn9": lightcnn9,
        "lightcnn29v2": lightcnn29v2,
        "resnet18": resnet18,
        "resnext101": resnext101,
        "inception_resnet_v1": inception_resnet_v1,
        "iresnet18": partial(IResNet, depth=18),
        "iresnet50": partial(IResNet, depth=50),
        "iresnet100": partial(IResNet, depth=100),
        "mobilefacenet": mobilefacenet,
    },
)
register_backbone = BACKBONES.register


def build_backbone(settings: ModelSettings) -> nn.Module:
    if settings.backbone.startswith(timm_models.PREFIX):
        return timm_models.TimmBackbone(settings)
    return BACKBONES[settings.backbone](settings)


def normalise(faces: Tensor) -> Tensor:
    """(n, size, size, 3) uint8 RGB to (n, 3, size, size) in [-1, 1]. The memory stays channels-last."""
    return faces.permute(0, 3, 1, 2) / 127.5 - 1
