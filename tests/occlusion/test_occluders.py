import numpy as np
import pytest
from PIL import Image

from occray.errors import OccrayError
from occray.occlusion.cutouts import read_occluders
from occray.occlusion.drawn import drawn_occluders
from occray.occlusion.placement import PLACEMENTS, Occluders

WHITE = Image.new("RGBA", (40, 20), "white")


@pytest.mark.parametrize("size", [112, 224])
@pytest.mark.parametrize(
    ("kind", "width", "height", "x", "y"),
    [
        ("upper", (80, 96), (32, 44), (56, 56), (49, 54)),
        ("lower", (86, 102), (43, 54), (56, 56), (85, 90.5)),  # the face's edge cuts it at y = 112
        ("large", (73, 92), (73, 92), (39, 73), (39, 73)),
        ("random", (56, 80), (28, 40), (30, 82), (30, 82)),
    ],
)
def test_each_kind_has_its_size_and_place(kind, width, height, x, y, size):
    rng, occluders = np.random.default_rng(0), Occluders("", {kind: [WHITE]})
    boxes = np.array([occluders.occlude(Image.new("RGB", (size, size)), rng).getbbox() for _ in range(400)])
    boxes = boxes * 112 / size
    measured = [*(boxes[:, 2:] - boxes[:, :2]).T, *(boxes[:, 2:] + boxes[:, :2]).T / 2]
    for values, expected in zip(measured, (width, height, x, y), strict=True):
        assert (values.min(), values.max()) == pytest.approx(expected, abs=3)


def test_kinds_are_drawn_90_to_70_to_30_to_10():
    cutouts = {kind: [Image.new("RGBA", (9, 9), (n + 1, 0, 0, 255))] for n, kind in enumerate(PLACEMENTS)}
    rng, black = np.random.default_rng(0), Image.new("RGB", (28, 28))
    drawn = [np.max(Occluders("", cutouts).occlude(black, rng)) for _ in range(3000)]
    assert np.bincount(drawn)[1:] / 3000 == pytest.approx([0.45, 0.35, 0.15, 0.05], abs=0.025)


def test_drawn_occluders_never_change():
    first, second = drawn_occluders().cutouts, drawn_occluders().cutouts
    assert list(first) == list(PLACEMENTS)
    assert first == second


def test_the_folder_gives_the_kind_and_transparency_is_kept(tmp_path):
    (tmp_path / "Upper").mkdir()
    Image.new("RGBA", (9, 9), (200, 200, 200, 128)).save(tmp_path / "Upper/a.PNG")
    face = read_occluders(tmp_path).occlude(Image.new("RGB", (112, 112)), np.random.default_rng(0))
    assert face.getpixel((56, 52)) == pytest.approx((100, 100, 100), abs=1)
    WHITE.save(tmp_path / "loose.png")
    with pytest.raises(OccrayError, match=r"'loose\.png' .* of no known kind"):
        read_occluders(tmp_path)
