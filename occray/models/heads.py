"""Classifiers over the training identities: (n, embedding) and (n,) labels in, (n, classes) logits out."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from occray.errors import OccrayError, unknown_name
from occray.settings import HeadSettings


class Softmax(nn.Module):
    def __init__(self, embedding_size: int, classes: int, settings: HeadSettings) -> None:
        super().__init__()
        if settings.scale is not None or settings.margin is not None:
            raise OccrayError("the softmax head has no scale or margin; drop them, or set --head.name cosface.")
        self.linear = nn.Linear(embedding_size, classes)

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        return self.linear(embeddings)


class MarginHead(nn.Module):
    """Scaled cosines to the class centres, with a handicap on each face's own class."""

    published_margin: float

    def __init__(self, embedding_size: int, classes: int, settings: HeadSettings) -> None:
        super().__init__()
        self.centres = nn.Parameter(0.01 * torch.randn(classes, embedding_size))
        self.scale = 64.0 if settings.scale is None else settings.scale
        self.margin = self.published_margin if settings.margin is None else settings.margin

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        cosines = functional.linear(functional.normalize(embeddings), functional.normalize(self.centres))
        own = cosines.gather(1, labels[:, None])
        return self.scale * cosines.scatter(1, labels[:, None], self.handicap(own))

    def handicap(self, cosine: Tensor) -> Tensor:
        raise NotImplementedError


class CosFace(MarginHead):
    published_margin = 0.35

    def handicap(self, cosine: Tensor) -> Tensor:
        return cosine - self.margin


class ArcFace(MarginHead):
    published_margin = 0.5

    def handicap(self, cosine: Tensor) -> Tensor:
        angle = cosine.clamp(-1 + 1e-6, 1 - 1e-6).acos() + self.margin  # acos has no slope at ±1
        # Past π the cosine rises again, which would reward moving away from the centre.
        return torch.where(angle <= math.pi, angle.cos(), cosine - self.margin * math.sin(self.margin))


HEADS: dict[str, Callable[[int, int, HeadSettings], nn.Module]] = {
    "softmax": Softmax,
    "cosface": CosFace,
    "arcface": ArcFace,
}


def build_head(settings: HeadSettings, embedding_size: int, classes: int) -> nn.Module:
    if settings.name not in HEADS:
        raise unknown_name("head", settings.name, HEADS)
    return HEADS[settings.name](embedding_size, classes, settings)
