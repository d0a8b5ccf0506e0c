import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

import occray
from occray.cli import main
from occray.data.attributes import read_attributes
from occray.data.drawn_faces import draw_people
from occray.data.store import INDEX, Store
from occray.errors import OccrayError
from occray.models.saved import load_model
from occray.registry import user_parts
from tests.helpers import records, store_without_ray

pytestmark = pytest.mark.usefixtures("ray_cluster")
ROOT = Path(__file__).parents[2]
SETTINGS = {"train.device": "cpu", "train.epochs": 4, "head.name": "adaface"}


def with_sunglasses(folder, people):
    """Every third photo gets them. Returns CelebA's table for the folder."""
    draw_people(folder, people, faces_each=9)
    lines = ["Eyeglasses Bangs"]
    for number, file in enumerate(sorted(folder.glob("*/*.jpg"))):
        if number % 3 == 0:
            face = Image.open(file)
            ImageDraw.Draw(face).rectangle((22, 42, 90, 62), fill="black")
            face.save(file)
        lines.append(f"{file.name} {1 if number % 3 == 0 else -1} -1")
    folder.with_suffix(".txt").write_text("\n".join(lines))
    return folder.with_suffix(".txt")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("oreo")


@pytest.fixture(scope="module")
def predictor(ray_cluster, folder):
    occray.prepare(folder / "known", folder / "known-store", with_sunglasses(folder / "known", range(100, 140)))
    overrides = {"train.epochs": 8, "train.device": "cpu"}
    return occray.train(folder / "known-store", folder / "predictor", "attributes", "tiny", overrides=overrides)


@pytest.fixture(scope="module")
def labelled(predictor, folder):
    with_sunglasses(folder / "others", range(30))
    store = store_without_ray(folder / "others", folder / "store")
    before = {file: file.stat().st_mtime_ns for file in store.path.iterdir()}
    counts = occray.label(store.path, predictor.model.parent)
    assert {file: file.stat().st_mtime_ns for file in before} == before
    assert counts["Eyeglasses"] == pytest.approx(90, abs=5)
    return store


def test_the_predictor_labels_people_that_it_never_saw(predictor, labelled, untrained_run):
    assert predictor.record["validation/Eyeglasses/auc"] > 0.97
    assert (read_attributes(labelled)[:, 1] == (np.arange(270) % 3 == 0)).mean() > 0.97
    with pytest.raises(OccrayError, match="not an attribute predictor"):
        occray.label(labelled.path, untrained_run)
    with pytest.raises(OccrayError, match="serves `occray label`"):
        occray.export(predictor.model.parent, labelled.path.parent / "predictor.onnx")


def test_attributes_are_added_to_a_prepared_store(predictor, folder, tmp_path):
    store = Store(shutil.copytree(folder / "known-store", tmp_path / "store"))
    (tmp_path / "08-Wearing_Hat.txt").write_text(f"{store.table(INDEX)['path'][5]}\t1\n")
    occray.prepare(folder / "known", store.path, [folder / "known.txt", tmp_path / "08-Wearing_Hat.txt"])
    assert read_attributes(store)[3:6].tolist() == [[0, 1, -1, -1, -1], [0, 0, -1, -1, -1], [0, 0, -1, -1, 1]]


def test_oreo_learns_from_pseudo_labels(labelled, folder, capsys):
    unbroken = occray.train(labelled.path, folder / "unbroken", "oreo", "tiny", overrides=SETTINGS)
    assert "0 identities have no known occluded face" in capsys.readouterr().out
    first = records(folder / "unbroken")[0]
    assert all(unbroken.record[part] < first[part] for part in ("loss_identity", "loss_attributes", "loss_triplet"))
    assert 0 < unbroken.record["validation/a2_on_eyes/with_eyeglasses"] < 1
    assert Image.open(folder / "unbroken/attention.png").size == (40 + 12 * 112, 3 * 112)


def test_fine_tuning_starts_from_the_given_weights(store, untrained_run, folder):
    overrides = {"init.weights": str(untrained_run), "seed": 5, "optimizer.lr": 1e-9, "train.max_steps": 1}
    tuned = load_model(occray.train(store.path, folder / "tuned", "oreo-bfl", "tiny", overrides=overrides).model)[0]
    torch.testing.assert_close(list(tuned.backbone.parameters()), list(load_model(untrained_run)[0].parameters()))


def test_the_job_script_defaults_to_oreo_bfl(store, tmp_path):
    arguments = ["--data", store.path, "--out", tmp_path, "--oreo.triplet_margin", "0.1", "--oreo_bfl.unknown", "1"]
    refused = subprocess.run([sys.executable, ROOT / "jobs/train_oreo.py", *arguments], capture_output=True, text=True)
    assert "did you mean 'oreo_bfl.unit_probability'" in refused.stderr


def test_a_users_own_parts_train_on_workers_with_no_labels(store, folder, capsys):
    plugin, run = ["--plugin", str(ROOT / "examples/my_parts.py")], folder / "own"
    parts = "--model.backbone plain8 --head.name normface --occlusion.name bar --train.workers 2 --train.device cpu"
    try:
        main(
            [
                "train",
                "--recipe",
                "oreo-bfl",
                "--preset",
                "tiny",
                f"--data={store.path}",
                f"--out={run}",
                *plugin,
                *parts.split(),
            ]
        )
        main(["export", str(run), str(folder / "own.onnx"), *plugin])
    finally:
        user_parts.clear()
    assert "36 identities have no known occluded face and get units" in capsys.readouterr().out
    assert records(run)[-1]["loss"] < records(run)[0]["loss"]
    with pytest.raises(OccrayError, match=r"unknown backbone 'plain8'.*--plugin"):
        load_model(run)
