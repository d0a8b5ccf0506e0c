import math
from statistics import fmean, pstdev

import pytest
import torch

from occray.models.heads import build_head
from occray.settings import HeadSettings
from tests.helpers import assert_same_value_and_gradient


def plain_logits(name, centres, embeddings, labels):
    def logit(embedding, centre, own):
        cosine = embedding @ centre / embedding.norm() / centre.norm()
        if own and name == "cosface":
            return 64 * (cosine - 0.35)
        if own and cosine.acos() + 0.5 <= math.pi:
            return 64 * (cosine.acos() + 0.5).cos()
        return 64 * (cosine - 0.5 * math.sin(0.5) * own)

    rows = zip(embeddings, labels.tolist(), strict=True)
    return torch.stack([torch.stack([logit(e, c, k == label) for k, c in enumerate(centres)]) for e, label in rows])


@pytest.mark.parametrize("name", ["cosface", "arcface"])
def test_margin_heads_match_a_plain_loop(name):
    torch.manual_seed(0)
    head, labels = build_head(HeadSettings(name), 8, 5).double(), torch.tensor([0, 3, 3, 1])
    embeddings = torch.randn(4, 8, dtype=torch.float64)
    embeddings[0] = -head.centres[0].detach() + 0.001 * embeddings[0]  # an angle that the margin takes past π
    embeddings.requires_grad_()
    expected = plain_logits(name, head.centres, embeddings, labels)
    assert_same_value_and_gradient(head(embeddings, labels), expected, (embeddings, head.centres))


def test_arcface_has_a_finite_gradient_on_its_centre():
    head = build_head(HeadSettings("arcface"), 8, 2)
    head(head.centres.detach() * torch.tensor([[1], [-1]]), torch.tensor([0, 1])).sum().backward()
    assert head.centres.grad.isfinite().all()


def test_softmax_matches_a_plain_loop():
    head, embeddings = build_head(HeadSettings("softmax"), 8, 5), torch.randn(4, 8, requires_grad=True)
    weight, bias = head.parameters()
    expected = torch.stack([torch.stack([e @ w + b for w, b in zip(weight, bias, strict=True)]) for e in embeddings])
    assert_same_value_and_gradient(head(embeddings, None), expected, (embeddings, weight, bias))


def test_adaface_matches_a_plain_loop():
    torch.manual_seed(0)
    head, labels = build_head(HeadSettings("adaface"), 8, 5).double(), [0, 3, 3, 1]
    head.length_mean.fill_(5), head.length_std.fill_(1)
    embeddings = (torch.randn(4, 8, dtype=torch.float64) * torch.tensor([[0.2], [1.5], [2], [9]])).requires_grad_()
    lengths = [embedding.norm().item() for embedding in embeddings]
    mean, std = 0.99 * 5 + 0.01 * fmean(lengths), 0.99 * 1 + 0.01 * pstdev(lengths)

    def logit(face, identity):
        cosine = embeddings[face] @ head.centres[identity] / embeddings[face].norm() / head.centres[identity].norm()
        if identity != labels[face]:
            return 64 * cosine
        quality = max(-1, min(1, 0.333 * (lengths[face] - mean) / (std + 1e-3)))
        return 64 * ((cosine.acos() - 0.4 * quality).cos() - (0.4 + 0.4 * quality))

    expected = torch.stack([torch.stack([logit(face, identity) for identity in range(5)]) for face in range(4)])
    assert_same_value_and_gradient(head(embeddings, torch.tensor(labels)), expected, (embeddings, head.centres))
