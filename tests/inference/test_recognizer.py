import json
import shutil
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest
import torch
from PIL import Image

import occray
from occray.cli import main
from occray.data.drawn_faces import draw_face
from occray.data.files import open_tree
from occray.errors import OccrayError
from occray.evaluation.calibration import Calibration
from occray.inference.photos import Photos
from occray.models.embedding import embed
from occray.models.saved import load_model
from tests.evaluation.helpers import pixel_model, unit
from tests.helpers import SHARED, encode, needs_detector, needs_shared, through_graph, tiny

CALIBRATION = Calibration([0.1, 0.01, 0.001], [0.9, 0.97, 0.99], identities=10, impostor_pairs=1000)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return pixel_model(tmp_path_factory.mktemp("models") / "m.onnx", description={"calibration": asdict(CALIBRATION)})


@pytest.fixture
def gallery(tmp_path):
    (tmp_path / "gallery/Ann Lee").mkdir(parents=True)
    for name, face in {"Ann Lee/1.jpg": (0, 1), "Ann Lee/2.JPG": (0, 2), "Zoë.png": (1, 1)}.items():
        draw_face(*face).save(tmp_path / "gallery" / name, quality=100, subsampling=0)
    return tmp_path / "gallery"


def test_every_form_of_a_photo_gives_one_embedding(model, tmp_path):
    face, exif = draw_face(0, 1), Image.Exif()
    exif[0x0112] = 3  # taken upside down
    face.rotate(180).save(tmp_path / "turned", "PNG", exif=exif)
    with Image.open(tmp_path / "turned") as turned:
        forms = [face, face.convert("RGBA"), np.asarray(face), encode(face), tmp_path / "turned", turned]
        embeddings = occray.Recognizer(model).embed(forms)
    assert embeddings @ embeddings[0] == pytest.approx(np.ones(6), abs=1e-5)
    with pytest.raises(OccrayError, match="uint8 RGB"):
        occray.Recognizer(model).embed(np.asarray(face) / 255)


def test_training_and_inference_prepare_a_face_alike(untrained_run, people):
    encoded = [file.read_bytes() for file in sorted(people.glob("*/*1.jpg"))]
    trained_on = through_graph(tiny(augment__flip=False, augment__shift=0), encoded).faces
    network = load_model(untrained_run)[0]
    expected = unit(sum(embed(network, each.numpy()) for each in (trained_on, torch.flip(trained_on, [2]))))
    cosines = occray.Recognizer(untrained_run).embed(encoded) @ expected.T
    assert cosines.diagonal().min() > 0.99
    assert cosines.argmax(axis=1).tolist() == list(range(40))


def test_verify_decides_at_the_stored_threshold_for_the_far(model, gallery, tmp_path, capsys):
    a, b = gallery / "Ann Lee/1.jpg", gallery / "Zoë.png"
    main(["verify", str(model), str(a), str(b), "--json", str(tmp_path / "verdict.json")])
    verdict = json.loads((tmp_path / "verdict.json").read_text())
    assert capsys.readouterr().out.startswith("different people")
    assert verdict["threshold"] == {"cosine": pytest.approx(0.99), "far": 0.001, "extrapolated": False}
    assert verdict["cosine"] == pytest.approx(np.dot(*occray.embed(model, [a, b]).vectors))
    assert occray.verify(model, a, a, far=0.01).threshold.cosine == pytest.approx(0.97)
    assert occray.verify(model, a, a)
    assert all(occray.verify(model, photo, photo).cosine <= 1 for photo in gallery.rglob("*.jpg"))
    assert occray.verify(model, a, b, threshold=verdict["cosine"] - 0.01)


def test_identify_names_the_enrolled_and_not_a_stranger(model, gallery, tmp_path):
    probes = [draw_face(0, 2), draw_face(2, 1), b"not a photo", draw_face(1, 1)]
    packed = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "gallery")
    for each in (gallery, packed, occray.embed(model, gallery, tmp_path / "g.npz"), tmp_path / "g.npz"):
        matches = occray.identify(model, probes, each, far=0.003)
        assert [match.person for match in matches] == ["Ann Lee", None, None, "Zoë"]
        assert matches[0].threshold.cosine == pytest.approx(0.99)  # three photos share the FAR
    assert matches[0].nearest.endswith("Ann Lee/2.JPG")
    assert [str(match).split()[2] for match in matches[1:3]] == ["unknown", "unusable"]
    assert occray.identify(model, b"", gallery)[0].problem == "empty file"


@pytest.mark.parametrize(
    ("files", "packed", "expected"),
    [
        (["ann.jpg", "bob.jpg"], False, ["ann", "bob"]),
        (["ann/1.jpg", "ann/2.jpg"], False, ["ann", "ann"]),
        (["staff/ann.jpg", "staff/bob.jpg"], True, ["ann", "bob"]),
        (["x/staff/ann/2019/1.jpg", "x/staff/bob/1.jpg"], False, ["ann", "bob"]),
    ],
)
def test_who_is_who_in_a_gallery(files, packed, expected, tmp_path):
    for name in files:
        (tmp_path / "g" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "g" / name).touch()
    assert (
        Photos(shutil.make_archive(tmp_path / "g", "zip", tmp_path / "g") if packed else tmp_path / "g").people
        == expected
    )


def test_embed_lists_what_it_leaves_out(model, gallery, tmp_path, capsys):
    (gallery / "cut.jpg").write_bytes((gallery / "Ann Lee/1.jpg").read_bytes()[:900])
    main(["embed", str(model), str(gallery), "--out", str(tmp_path / "e.npz")])
    with np.load(tmp_path / "e.npz") as saved:
        assert saved["embeddings"] == pytest.approx(occray.Recognizer(model).embed(saved["names"].tolist()))
        assert (len(saved["names"]), saved["rejected"][:, 0].tolist()) == (3, [f"{gallery}/cut.jpg"])
    assert "cut.jpg" in capsys.readouterr().err
    with pytest.raises(OccrayError, match=r"cut\.jpg' is unusable"):
        occray.identify(model, gallery, gallery)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("verify {run} {photo} {photo}", "has no stored threshold"),
        ("verify {model} {photo} {tmp}/none.jpg", "does not exist"),
        ("verify {model} {photo} {gallery}", "compares two photos"),
        ("verify {model} {photo} {photo} --far 1", "the FAR is 1"),
        ("verify {model} {photo} {photo} --far 0.1 --threshold 0.5", "give either"),
        ("verify {model} {photo} {photo} --threshold nan", "from -1 to 1"),
        ("embed {model} {photo} --out {tmp}/e.csv", "ends in .npz"),
        ("identify {run} {photo} --gallery {tmp}/g.npz --threshold 0.5", "another model"),
        ("identify {model} {photo} --gallery {tmp}/cut.npz", "is damaged"),
    ],
)
def test_a_mistake_gets_one_line(command, message, model, untrained_run, gallery, tmp_path, capsys):
    occray.embed(model, gallery, tmp_path / "g.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "g.npz").read_bytes()[:500])
    with pytest.raises(SystemExit):
        main(
            command.format(
                run=untrained_run, model=model, photo=gallery / "Zoë.png", gallery=gallery, tmp=tmp_path
            ).split()
        )
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_using_a_model_imports_neither_ray_nor_dali(model, untrained_run, gallery):
    code = f"""if True:
        import sys, occray
        for model in {[str(model), str(untrained_run)]}:
            occray.identify(model, {str(gallery)!r}, {str(gallery)!r}, threshold=0.5)
            print(sorted({{"ray", "nvidia.dali", "mlflow", "torch"}} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n['torch']\n"


@needs_shared
@needs_detector
def test_a_raw_photo_is_nearest_to_its_aligned_twin(model):
    photos, twins = open_tree(SHARED / "data/unaligned/lfw-250.zip"), open_tree(SHARED / "data/lfw/lfw-112.zip")
    twin_of = {name.rpartition("/")[2]: name for name in twins.listing()}
    names, recognizer = list(photos.listing())[::10], occray.Recognizer(model)
    aligned = recognizer.embed(twins.read(twin_of[name.rpartition("/")[2]]) for name in names)
    assert (recognizer.embed(map(photos.read, names)) @ aligned.T).argmax(axis=1).tolist() == list(range(len(names)))
