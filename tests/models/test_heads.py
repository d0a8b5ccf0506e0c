import math

import pytest
import torch

from occray.models.heads import build_head
from occray.settings import HeadSettings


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
    inputs, weights = (embeddings.requires_grad_(), head.centres), torch.randn(4, 5)
    found, expected = head(embeddings, labels), plain_logits(name, head.centres, embeddings, labels)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad((each * weights).sum(), inputs) for each in (found, expected)))


def test_arcface_has_a_finite_gradient_on_its_centre():
    head = build_head(HeadSettings("arcface"), 8, 2)
    head(head.centres.detach() * torch.tensor([[1], [-1]]), torch.tensor([0, 1])).sum().backward()
    assert head.centres.grad.isfinite().all()
