import numpy as np
import pytest
import torch
from PIL import Image

from occray.errors import OccrayError
from occray.loading.loader import plan_loader
from occray.occlusion.shapes import Shapes, outlines
from occray.run_folder import RunFolder
from occray.settings import OcclusionSettings
from tests.helpers import CPU, DEVICES, encode, through_graph, tiny

UNIFORM = np.random.default_rng(0).random((2000, 3))
GREEN = (0, 255, 0)


def cutouts(folder, colour=GREEN):
    folder.mkdir(parents=True, exist_ok=True)
    Image.new("RGBA", (40, 20), colour).save(folder / "scarf.png")
    return str(folder)


def test_an_outline_encloses_a_uniform_share_of_the_area():
    points = outlines(2000, (0.1, 0.3), np.random.default_rng(0))
    x, y = points.real, points.imag
    areas = (x * np.roll(y, -1, axis=1) - y * np.roll(x, -1, axis=1)).sum(axis=1) / 2
    assert np.quantile(areas, [0, 0.5, 1]) == pytest.approx([0.1, 0.2, 0.3], abs=0.01)


@pytest.mark.parametrize("size", [32, 112])
def test_shapes_vary_reach_every_part_of_the_face_and_follow_from_the_seed(size):
    settings = OcclusionSettings("shapes", area=(0.1, 0.3))
    opacity, colours = Shapes(settings, size, seed=1).choose(UNIFORM)
    assert 0.17 < opacity.mean() / 255 < 0.2  # a little lies beyond the edge
    assert opacity.max(axis=0).min() == 255
    assert len({(a.tobytes(), b.tobytes()) for a, b in zip(opacity, colours, strict=True)}) > 1990
    assert np.quantile(colours.mean(axis=(1, 2, 3)), [0.1, 0.9]) == pytest.approx([30, 225], abs=15)
    assert np.array_equal(Shapes(settings, size, seed=1).choose(UNIFORM)[1], colours)


@pytest.mark.parametrize("device", DEVICES)
def test_the_graph_lays_the_chosen_shape_over_its_share_of_the_faces(device):
    settings, face = tiny("robust", occlusion__share=0.25), np.full((112, 112, 3), (200, 30, 90), np.uint8)
    batch = through_graph(settings, [encode(face)] * 400, device).to(CPU)
    uniform = np.random.default_rng(0).integers(2**16, size=(400, 10)) / 2**16
    opacity, colours = Shapes(settings.occlusion, 32, settings.seed).choose(uniform[:, 6:9])
    weight = opacity / 255 * (uniform[:, 9] < 0.25)[:, None, None, None]
    assert batch.occluded is None
    assert batch.faces.dtype == torch.uint8
    np.testing.assert_allclose(batch.faces, face[0, 0] * (1 - weight) + colours * weight, atol=1)


@pytest.mark.parametrize("share", [1e-9, 1])
def test_a_batch_may_have_no_occluded_face_or_no_clean_one(share):
    faces = through_graph(tiny("robust", occlusion__share=share), [encode(Image.new("RGB", (112, 112), GREEN))] * 8)[1]
    assert (faces != torch.tensor(GREEN)).flatten(1).any(dim=1).tolist() == [share == 1] * 8


@pytest.mark.parametrize(("folder", "rows"), [("lower", (19, 32)), ("anything", (0, 32))])
def test_cutouts_keep_their_colours_and_go_where_their_folder_says(folder, rows, tmp_path):
    cutouts(tmp_path / folder)
    settings = OcclusionSettings("shapes", cutouts=str(tmp_path), cutout_share=0.3)
    opacity, colours = Shapes(settings, 32, seed=0).choose(UNIFORM)
    are_cutouts = ((colours == GREEN) | (opacity == 0)).all(axis=(1, 2, 3))
    assert are_cutouts.mean() == pytest.approx(0.3, abs=0.03)
    covered = np.flatnonzero(opacity[are_cutouts].any(axis=(0, 2, 3)))
    assert (covered[0], covered[-1] + 1) == pytest.approx(rows, abs=3)


def test_a_run_resumes_with_moved_cutouts_but_not_with_changed_ones(store, tmp_path):
    def claim(folder):
        settings = tiny("robust", occlusion__cutouts=folder)
        with run.claimed(settings, plan_loader(settings, store).data_facts()):
            return run.info()["id"]

    run = RunFolder(tmp_path / "run")
    first = claim(cutouts(tmp_path / "a"))
    run.checkpoints.file(1).write(b"")
    assert claim(cutouts(tmp_path / "b")) == first
    with pytest.raises(OccrayError, match="other cut-outs"):
        claim(cutouts(tmp_path / "a", colour="red"))
