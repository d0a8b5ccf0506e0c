import pytest
import torch
from torch.nn.functional import avg_pool2d

from occray.models.backbones.banded import EvenLighting

FACES = torch.rand(2, 3, 56, 56, generator=torch.Generator().manual_seed(0)) * 2 - 1


def test_the_contrast_is_detail_over_its_local_spread_up_to_the_edges():
    def mean(maps, side):
        return avg_pool2d(maps, side, stride=1, padding=side // 2, count_include_pad=False)

    brightness = (FACES.mean(dim=1) + 1.1).log()
    detail = brightness - mean(brightness, 7)
    red, green, blue = FACES.unbind(dim=1)
    expected = torch.stack([detail / (mean(detail**2, 9) + 0.002).sqrt(), red - green, blue - green], dim=1)
    torch.testing.assert_close(EvenLighting(56)(FACES), expected)


def test_a_shadow_over_one_half_changes_the_contrast_only_at_its_edge():
    shaded = FACES.clone()
    shaded[..., :28] = (shaded[..., :28] + 1.1) * 0.4 - 1.1
    change = (EvenLighting(56)(shaded) - EvenLighting(56)(FACES))[:, 0].abs().amax(dim=(0, 1))
    assert (change > 1e-3).nonzero().flatten().tolist() == list(range(28 - 7, 28 + 7))


@pytest.mark.parametrize("grey", [-1.0, 0.3, 1.0])
def test_a_blank_picture_has_no_contrast_even_in_bf16(grey):
    with torch.autocast("cpu", torch.bfloat16):
        assert EvenLighting(56)(torch.full_like(FACES, grey)).abs().max() < 1e-4
