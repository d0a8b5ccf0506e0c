"""Classifiers over the training identities: (n, embedding) and (n,) labels in, (n, classes) logits out."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from occray.errors import OccrayError
from occray.registry import Registry
from occray.settings import HeadSettings


class Softmax(nn.Module):
    def __init__(self, embedding_size: int, classes: int, settings: HeadSettings) -> None:
        super().__init__()
        if settings.scale is not None or settings.margin is not None:
            raise OccrayError("the softmax head has no scale or margin; drop them, or set --head.name cosface.")
        self.linear = nn.Linear(embedding_size, classes)

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        return self.linear(embeddings)


class _Cosines(torch.autograd.Function):
    """Of unit embeddings with centres of any length. Autograd would make three copies of the centres."""

    @staticmethod
    def forward(context: Any, embeddings: Tensor, centres: Tensor) -> Tensor:
        inverse_lengths = centres.norm(dim=-1).clamp(min=1e-12).reciprocal().unsqueeze(-2)
        cosines = (embeddings @ centres.mT).mul_(inverse_lengths)
        context.save_for_backward(embeddings, centres, inverse_lengths, cosines)
        return cosines

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor | None]:
        embeddings, centres, inverse_lengths, cosines = context.saved_tensors
        pull, for_centres = gradients[0] * inverse_lengths, None  # (..., n, classes)
        if context.needs_input_grad[1]:
            along = (pull * cosines).sum(dim=-2, keepdim=True) * inverse_lengths
            for_centres = (pull.mT @ embeddings).addcmul_(centres, -along.mT)  # its own direction changes no cosine
        return pull @ centres, for_centres


class MarginHead(nn.Module):
    """Scaled cosines to the class centres, with a handicap on each face's own class."""

    published_margin: float
    parts = 1  # with more, each part of an embedding is classified alone, and the logits are (parts, n, classes)

    def __init__(self, embedding_size: int, classes: int, settings: HeadSettings) -> None:
        super().__init__()
        self.centres = nn.Parameter(torch.randn(classes, embedding_size).mul_(0.01))
        self.scale = 64.0 if settings.scale is None else settings.scale
        self.margin = self.published_margin if settings.margin is None else settings.margin

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        embeddings = self._by_part(embeddings)
        cosines = _Cosines.apply(functional.normalize(embeddings, dim=-1), self._by_part(self.centres))
        own = labels.expand(cosines.shape[:-1]).unsqueeze(-1)
        return self.scale * cosines.scatter(-1, own, self.handicap(cosines.gather(-1, own), embeddings))

    def handicap(self, cosine: Tensor, embeddings: Tensor) -> Tensor:
        raise NotImplementedError

    def _by_part(self, rows: Tensor) -> Tensor:
        return rows if self.parts == 1 else rows.unflatten(1, (self.parts, -1)).transpose(0, 1)


class CosFace(MarginHead):
    published_margin = 0.35

    def handicap(self, cosine: Tensor, embeddings: Tensor) -> Tensor:
        return cosine - self.margin


class ArcFace(MarginHead):
    published_margin = 0.5

    def handicap(self, cosine: Tensor, embeddings: Tensor) -> Tensor:
        angle = cosine.clamp(-1 + 1e-6, 1 - 1e-6).acos() + self.margin  # acos has no slope at ±1
        # Past π the cosine rises again, which would reward moving away from the centre.
        return torch.where(angle <= math.pi, angle.cos(), cosine - self.margin * math.sin(self.margin))


class AdaFace(MarginHead):
    """Kim et al., 2022: an embedding's length stands for its face's quality, and shapes the margin."""

    published_margin = 0.4
    concentration, momentum, epsilon = 0.333, 0.01, 1e-3

    def __init__(self, embedding_size: int, classes: int, settings: HeadSettings) -> None:
        super().__init__(embedding_size, classes, settings)
        self.length_mean, self.length_std = nn.Buffer(torch.tensor(20.0)), nn.Buffer(torch.tensor(100.0))

    def handicap(self, cosine: Tensor, embeddings: Tensor) -> Tensor:
        lengths = embeddings.detach().norm(dim=-1, keepdim=True).clamp(1e-3, 100)
        if self.training:
            self.length_mean.lerp_(lengths.mean(), self.momentum)
            self.length_std.lerp_(lengths.std(correction=0), self.momentum)
        quality = (self.concentration * (lengths - self.length_mean) / (self.length_std + self.epsilon)).clamp(-1, 1)
        angle = cosine.clamp(-1 + self.epsilon, 1 - self.epsilon).acos() - self.margin * quality
        return angle.clamp(self.epsilon, math.pi - self.epsilon).cos() - self.margin * (1 + quality)


HEADS = Registry("head", {"softmax": Softmax, "cosface": CosFace, "arcface": ArcFace, "adaface": AdaFace})
register_head = HEADS.register


def build_head(settings: HeadSettings, embedding_size: int, classes: int, parts: int = 1) -> nn.Module:
    head = HEADS[settings.name](embedding_size, classes, settings)
    if isinstance(head, MarginHead):
        head.parts = parts
    return head
