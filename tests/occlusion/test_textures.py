import numpy as np

from occray.occlusion.textures import textures


def test_textures_range_from_plain_to_bold_and_from_smooth_to_grainy():
    grey = textures(300, 112, np.random.default_rng(0)).mean(axis=3)
    plain, bold = np.quantile(grey.std(axis=(1, 2)), [0.1, 0.9])
    smooth, grainy = np.quantile(abs(np.diff(grey)).mean(axis=(1, 2)), [0.1, 0.9])
    assert plain < 12 < 40 < bold
    assert smooth < 2 < 10 < grainy
