import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import occray
from occray.cli import main
from occray.data.attributes import write_given
from occray.data.store import Store
from occray.errors import OccrayError
from occray.loading.loader import plan_loader
from occray.share import Share
from occray.workflows.contact_sheet import first_faces
from tests.data.formats import write_folder
from tests.helpers import CPU, store_without_ray, tiny


def test_the_figures_and_the_sheet_of_a_very_small_store(people, tmp_path, capsys):
    faces = [file.read_bytes() for file in sorted(people.glob("person_0000/*"))]
    files = {"ann/1.jpg": faces[0], **{f"bob\x1b/{n}.jpg": faces[n] for n in range(4)}, "bob\x1b/empty.jpg": b""}
    store = store_without_ray(write_folder(tmp_path / "source", files), tmp_path / "store")
    write_given(store.path, {"Bangs": np.int8([1, 0, 0, 0, -1])})
    main(["inspect", str(store.path), "--sheet", str(tmp_path / "sheet.png"), "--json", str(tmp_path / "a.json")])

    figures, printed = json.loads((tmp_path / "a.json").read_text()), capsys.readouterr().out
    assert figures["faces_per_identity"] == {"least": 1, "median": 2.5, "mean": 2.5, "most": 4}
    assert figures["attributes"]["Bangs"] == {"with": 1, "without": 3, "unknown": 1}
    assert (figures["rejected"], figures["duplicates"]) == ({"empty file": 1}, 1)
    assert "5 faces of 2 identities, 112×112 pixels" in printed
    assert r"'ann/1.jpg' = 'bob\x1b/0.jpg'" in printed
    assert "\x1b" not in printed
    sheet = Image.open(tmp_path / "sheet.png")
    assert sheet.width > 4 * 112
    assert sheet.height > 2 * 112


def test_faces_stay_in_the_cache_unless_a_place_is_given(store, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("OCCRAY_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    occray.inspect(store.path, sheet=False)
    assert not list(tmp_path.iterdir())
    occray.inspect(store.path, preset="tiny")
    (sheet,) = tmp_path.rglob("*.png")
    assert sheet.is_relative_to(tmp_path / "cache")
    assert str(sheet) in capsys.readouterr().out
    with pytest.raises(OccrayError, match=r"ends in \.png"):
        occray.inspect(store.path, store.path / "manifest.json")


@pytest.mark.usefixtures("ray_cluster")
@pytest.mark.parametrize("recipe", ["bfl", "oreo-bfl"])
def test_the_sheet_shows_what_trainings_first_step_gets(recipe, store, tmp_path):
    labelled = Store(shutil.copytree(store.path, tmp_path / "store"))
    write_given(labelled.path, {"Bangs": np.resize([1, 0, 0], 320)})
    settings = tiny(recipe)
    (batch,) = plan_loader(settings, labelled).batches(Share(), range(1), CPU, threads=1)
    if recipe == "bfl":
        expected = torch.stack([batch.faces, batch.occluded], dim=1)
    else:
        assert 0 < batch.with_units.sum() < len(batch.labels) / 2
        expected = batch.faces.unflatten(0, (-1, 2))
    np.testing.assert_array_equal(first_faces(labelled, settings)[0][: len(expected)], expected)
