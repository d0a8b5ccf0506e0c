import math

import pytest
import torch
from torch.nn.functional import avg_pool2d

from occray.models.backbones.fixed_features import EdgeDirections, EvenLighting

FACES = torch.rand(2, 3, 48, 48, generator=torch.Generator().manual_seed(0)) * 2 - 1


def test_the_contrast_is_detail_over_its_local_spread_up_to_the_edges():
    def mean(maps, side):
        return avg_pool2d(maps, side, stride=1, padding=side // 2, count_include_pad=False)

    brightness = (FACES.mean(dim=1) + 1.1).log()
    detail = brightness - mean(brightness, 5)
    red, green, blue = FACES.unbind(dim=1)
    expected = torch.stack([detail / (mean(detail**2, 7) + 0.002).sqrt(), red - green, blue - green], dim=1)
    torch.testing.assert_close(EvenLighting(48)(FACES), expected)


def test_a_shadow_over_one_half_changes_the_contrast_only_at_its_edge():
    shaded = FACES.clone()
    shaded[..., :24] = (shaded[..., :24] + 1.1) * 0.4 - 1.1
    change = (EvenLighting(48)(shaded) - EvenLighting(48)(FACES))[:, 0].abs().amax(dim=(0, 1))
    assert (change > 1e-3).nonzero().flatten().tolist() == list(range(24 - 5, 24 + 5))


@pytest.mark.parametrize("grey", [-1.0, 0.3, 1.0])
def test_a_blank_picture_has_no_contrast_even_in_bf16(grey):
    with torch.autocast("cpu", torch.bfloat16):
        assert EvenLighting(48)(torch.full_like(FACES, grey)).abs().max() < 1e-4
        assert EdgeDirections(48)(torch.full_like(FACES, grey)).max() < -0.95


@pytest.mark.parametrize(("degrees", "directions"), [(0, [0]), (90, [2]), (225, [5]), (20, [0, 1]), (340, [0, 7])])
def test_a_slope_votes_for_its_nearest_directions_alone(degrees, directions):
    places, angle = torch.linspace(-0.6, 0.6, 48), math.radians(degrees)
    slope = (places * math.cos(angle) + places[:, None] * math.sin(angle) - 0.3).exp() - 1.1
    in_the_middle = EdgeDirections(48)(slope.expand(1, 3, 48, 48))[0, :, 6, 6]
    assert (in_the_middle > -0.9).nonzero().flatten().tolist() == directions


def test_the_edges_do_not_depend_on_the_strength_of_the_light():
    edges = EdgeDirections(48)
    torch.testing.assert_close(edges((FACES + 1.1) * 0.4 - 1.1), edges(FACES), atol=1e-3, rtol=0)
