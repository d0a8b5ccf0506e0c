from itertools import product

import numpy as np
import pytest
import torch

from occray.evaluation.attention import share_on_eyes
from occray.models.networks import build_network
from occray.settings import ModelSettings
from tests.helpers import assert_same_value_and_gradient


def plain_mask(h, whole, maps, cut=lambda guide: guide):
    """For one face: t_g goes onto each position of B, and the convolutions follow."""
    _, height, width = maps.shape
    columns = [maps[:, y, x] + cut(h.project(whole / whole.norm())) for y, x in product(range(height), range(width))]
    logits = h.reduce(torch.stack(columns, dim=1).view(1, -1, height, width))[0, 0]
    return 1 / (1 + (logits.mean() - logits - h.level).exp())


def plain_pool(mask, maps):
    return sum(mask[y, x] * maps[:, y, x] for y, x in product(*map(range, mask.shape))) / mask.numel()


def test_the_attention_matches_eq_1_and_2_written_as_loops():
    torch.manual_seed(0)
    network = build_network(ModelSettings("compact", 16, 8), "attention").double().eval()
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    images, expected = torch.randn(2, 3, 16, 16, dtype=torch.float64), []
    for image in images:
        stages = network.backbone.stages
        b2, b3, whole = stages[:2](image[None])[0], stages[:3](image[None])[0], network.backbone(image[None])[0]
        a2, a3 = plain_mask(network.h2, whole, b2), plain_mask(network.h3, whole, b3)
        local = network.local_norm(torch.cat([plain_pool(1 - a2, b2), plain_pool(a3, b3)])[None])[0]
        unguided = plain_mask(network.h2, whole, b2, cut=torch.Tensor.detach)
        occluder = plain_pool(unguided, b2) / unguided.mean()
        expected.append((network.aggregate.weight @ torch.cat([whole, local]), occluder, a2[None], a3[None]))
    for found, parts in zip(network.attend(images), zip(*expected, strict=True), strict=True):
        assert_same_value_and_gradient(found, torch.stack(parts), list(network.parameters()))


def test_the_share_on_the_eyes():
    even, on_an_eye, on_the_mouth = np.ones((3, 56, 56)) * [[[1]], [[0]], [[0]]]
    on_an_eye[26, 19] = on_the_mouth[46, 28] = 0.3
    assert share_on_eyes(np.stack([even, on_an_eye, on_the_mouth])) == pytest.approx([24 * 64 / 112**2, 1, 0])
