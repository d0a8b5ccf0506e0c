import numpy as np
import pytest

import occray
from occray.bench.baselines import TunedFaces, UsualFaces
from occray.occlusion.units import Units
from occray.settings import OcclusionSettings
from tests.helpers import encode


def test_both_baselines_do_the_work_that_the_graph_does():
    faces = (
        [encode(np.full((112, 112, 3), (255, 0, 0), np.uint8))],
        np.zeros(1, int),
        Units(OcclusionSettings(), 112, 0),
    )
    np.random.seed(0)
    usual = [UsualFaces(*faces, delta=20)[0] for _ in range(100)]
    clean, occluded, _ = TunedFaces(*faces)[[0] * 100]
    assert np.mean([(face != copy).any(dim=0).float().mean() for face, copy, _ in usual]) == pytest.approx(
        0.51, abs=0.02
    )
    assert (clean != occluded).any(dim=3).float().mean() == pytest.approx(0.51, abs=0.02)
    assert clean[0, 0, 0].tolist() == [255, 0, 0]


@pytest.mark.usefixtures("ray_cluster")
def test_every_loader_is_measured(store):
    results = occray.bench_loader(store.path, seconds=0.1)
    assert list(results) == ["occray", "usual", "tuned"]
    assert all(result["cpu_us_per_face"] > 0 and result["faces_per_second"] > 0 for result in results.values())


@pytest.mark.usefixtures("ray_cluster")
def test_the_loaders_limits_are_measured(store):
    floors, cold = occray.bench_floor(store.path, seconds=0.05), occray.bench_cold(store.path)
    assert [list(case) for case in floors.values()] == [["occray", "opencv"]] * 4
    assert all(each["faces_per_second"] > 0 for case in (*floors.values(), cold) for each in case.values())
