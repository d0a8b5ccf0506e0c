"""OREO's occlusion-aware attention network (Eq. 1 and 2), on any backbone with stages."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from occray.errors import OccrayError
from occray.models.backbones.base import conv_bn
from occray.settings import ModelSettings


class Attended(NamedTuple):
    template: Tensor  # (n, embedding)
    occluder: Tensor  # (n, channels of B2): its mean weighted by A2, for the attribute classifier
    a2: Tensor  # (n, 1, height, width) in (0, 1)
    a3: Tensor


class AttentionMask(nn.Module):
    """h(t_g, B): t_g is added at every position of B, and convolutions bring that down to one channel.

    Each face's logits are centred on one learnt level. Otherwise t_g learns to raise or lower the whole map,
    which tells the attribute classifier what it needs and leaves the map without a place.
    """

    def __init__(self, embedding_size: int, channels: int, initial_level: float) -> None:
        super().__init__()
        self.project = nn.Linear(embedding_size, channels, bias=False)
        nn.init.zeros_(self.project.weight)  # at first t_g is noise, which would drown B
        hidden = max(16, channels // 4)
        last = nn.Conv2d(hidden, 1, 3, padding=1, bias=False)
        self.reduce = nn.Sequential(conv_bn(channels, hidden, kernel=1), nn.ReLU(), last)
        self.level = nn.Parameter(torch.tensor([initial_level]))

    def forward(self, embedding: Tensor, maps: Tensor, trains_guide: bool = True) -> Tensor:
        guide = self.project(nn.functional.normalize(embedding))[:, :, None, None]
        logits = self.reduce(maps + (guide if trains_guide else guide.detach()))
        return (logits - logits.mean(dim=(2, 3), keepdim=True) + self.level).sigmoid()


class AttentionNetwork(nn.Module):
    def __init__(self, backbone: nn.Module, settings: ModelSettings) -> None:
        super().__init__()
        self.backbone: Any = backbone
        size, (b2_channels, b3_channels) = settings.embedding_size, _stage_channels(backbone, settings)
        self.occluder_size = b2_channels
        self.h2 = AttentionMask(size, b2_channels, initial_level=-4.0)  # at first, 1 − A2 hides nothing
        self.h3 = AttentionMask(size, b3_channels, initial_level=0.0)
        self.local_norm = nn.BatchNorm1d(b2_channels + b3_channels)
        self.aggregate = nn.Linear(size + b2_channels + b3_channels, size, bias=False)
        with torch.no_grad():  # the template starts close to t_g, so a pretrained backbone loses nothing
            self.aggregate.weight.mul_(0.1)[:, :size] = torch.eye(size)

    def forward(self, images: Tensor) -> Tensor:
        return self.attend(images).template

    def attend(self, images: Tensor) -> Attended:
        (*_, b2, b3, _), whole = self.backbone.forward_stages(images)
        a2, a3 = self.h2(whole, b2), self.h3(whole, b3)
        local = self.local_norm(torch.cat([_pool((1 - a2) * b2), _pool(a3 * b3)], dim=1))
        # A2 again, cut off from t_g's gradient. Or t_g memorises the attributes, and points A2 at anything that fits.
        unguided = self.h2(whole, b2, trains_guide=False)
        occluder = _pool(unguided * b2.relu()) / _pool(unguided).clamp(min=1e-6)
        return Attended(self.aggregate(torch.cat([whole, local], dim=1)), occluder, a2, a3)


class AttributeClassifier(nn.Module):
    """Its weights are never negative, so A2 reports an attribute by moving onto its features.

    With free signs, A2 may as well report glasses by moving off the eyes.
    """

    def __init__(self, features: int, attributes: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(features, affine=False)
        self.weight = nn.Parameter(torch.rand(attributes, features) / features)
        self.bias = nn.Parameter(torch.full((attributes,), -3.0))  # each attribute is rare

    def forward(self, occluder: Tensor) -> Tensor:
        return nn.functional.linear(self.norm(occluder), self.weight.abs(), self.bias)


def _pool(maps: Tensor) -> Tensor:
    return maps.mean(dim=(2, 3))


@torch.no_grad()
def _stage_channels(backbone: Any, settings: ModelSettings) -> tuple[int, int]:
    """Of B2 and B3, the two stages before the last."""
    images = torch.zeros(2, 3, settings.image_size, settings.image_size)
    maps = backbone.eval().forward_stages(images)[0] if hasattr(backbone, "forward_stages") else []
    backbone.train()
    if len(maps) < 3:
        raise OccrayError(f"attention needs three stages, which {settings.backbone} lacks; use --oreo.attention false.")
    return maps[-3].shape[1], maps[-2].shape[1]
