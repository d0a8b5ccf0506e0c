import json
import shutil

import numpy as np
import pytest

import occray
from occray.cli import main
from occray.data.drawn_faces import draw_face
from occray.data.files import open_tree
from occray.data.split import hold_out
from occray.errors import OccrayError
from occray.evaluation.request import Request
from occray.evaluation.sets.bin_file import write_bin
from occray.evaluation.sets.pair_list import read_pair_list
from occray.workflows import embedding
from occray.workflows.held_out import open_unseen
from tests.evaluation.helpers import pixel_model, write_lfw_as_ijb
from tests.helpers import SHARED, needs_detector, needs_shared, photo_of

DATA = SHARED / "data"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return pixel_model(tmp_path_factory.mktemp("models") / "pixels.onnx")


@pytest.fixture(scope="module")
def pairs(people):
    return people.with_name("pairs.txt")


@pytest.fixture(scope="module")
def figures(model, pairs, people):
    return occray.evaluate(model, pairs, people)


def test_the_same_pairs_give_the_same_figures_from_a_bin_a_zip_and_a_store(
    model, pairs, people, store, figures, tmp_path
):
    listed, names = read_pair_list(pairs, list(open_tree(people).listing()))
    sides = [(people / names[face]).read_bytes() for face in listed.faces.ravel()]
    write_bin(tmp_path / "pairs.bin", sides, listed.same.tolist())
    assert figures["N-N"]["auc"] > 0.6
    assert occray.evaluate(model, tmp_path / "pairs.bin") == figures
    assert occray.evaluate(model, pairs, shutil.make_archive(tmp_path / "people", "zip", people)) == figures
    assert occray.evaluate(model, pairs, store.path) == figures


def test_the_written_set_gives_the_same_figures_with_no_occluders_added(model, pairs, people, figures, tmp_path):
    occray.evaluate(model, pairs, people, save_occluded=tmp_path / "set")
    for setting, expected in figures.items():
        for given in [(tmp_path / f"set/{setting}.txt", tmp_path / "set"), (tmp_path / f"set/{setting}.bin",)]:
            found = occray.evaluate(model, *given, clean_only=True)["N-N"]
            assert (found["accuracy"], found["auc"]) == (expected["accuracy"], expected["auc"])


@pytest.mark.parametrize("variant", [{"batch": 1}, {"batch": 5}, {"subtract": 127.5}], ids=str)
def test_other_peoples_onnx_models_are_fed_as_they_expect(variant, pairs, people, figures, tmp_path):
    found = occray.evaluate(pixel_model(tmp_path / "other.onnx", **variant), pairs, people, clean_only=True)
    assert found["N-N"]["auc"] == pytest.approx(figures["N-N"]["auc"])


def test_photos_are_aligned_from_their_landmarks(model, pairs, people, figures, tmp_path):
    rows = []
    for name in read_pair_list(pairs, list(open_tree(people).listing()))[1]:
        photo, points = photo_of(draw_face(int(name[7:11]), int(name[-8:-4])), zoom=1, degrees=len(rows) % 40)
        (tmp_path / name).parent.mkdir(exist_ok=True)
        photo.save(tmp_path / name)
        rows.append(" ".join([name, *map(str, points.ravel())]))
    (tmp_path / "points.txt").write_text("\n".join(rows))
    found = occray.evaluate(model, pairs, tmp_path, landmarks=tmp_path / "points.txt", clean_only=True)
    assert found["N-N"]["auc"] == pytest.approx(figures["N-N"]["auc"], abs=0.01)


def test_two_models_are_compared_on_the_same_pairs(model, untrained_run, pairs, people, figures):
    tests = occray.evaluate(model, pairs, people, against=untrained_run)["against"]["tests"]
    other = occray.evaluate(untrained_run, pairs, people)
    for setting in figures:
        assert tests[setting]["difference"] == pytest.approx(figures[setting]["accuracy"] - other[setting]["accuracy"])


def test_a_run_is_scored_only_on_identities_that_it_held_out(untrained_run, store, tmp_path):
    run = shutil.copytree(untrained_run, tmp_path / "run")
    (run / "run.json").write_text(json.dumps({"store": str(store.path), "data": store.manifest.fingerprint}))
    (run / "config.yaml").write_text("validation: {identities: 3}")
    for request in (Request(), Request(store.path)):
        assert set(open_unseen(request, [run]).protocol.faces.keys) == set(hold_out(store.identity, 3).held_rows)
    (run / "config.yaml").write_text("validation: {identities: 0}")
    with pytest.raises(OccrayError, match="trained on every face"):
        occray.evaluate(run)


def test_identification_by_group_from_the_command_line(model, people, tmp_path, capsys):
    (tmp_path / "groups.csv").write_text(
        "person;Group\n" + "\n".join(f"person_{n:04};{'AB'[n < 10]}" for n in range(40))
    )
    main(f"eval {model} --images {people} --table {tmp_path}/groups.csv --by group --json {tmp_path}/f.json".split())
    groups = json.loads((tmp_path / "f.json").read_text())["groups"]
    assert {label: group["probes"] for label, group in groups.items()} == {"group=a": 210, "group=b": 70}
    assert "FNMR" in capsys.readouterr().out


def test_a_large_set_goes_to_ray_and_gets_the_same_embeddings(
    ray_cluster, model, untrained_run, pairs, people, figures, monkeypatch
):
    here = occray.embed(untrained_run, people)
    monkeypatch.setattr(embedding, "RAY_FROM", 100)
    monkeypatch.setattr(embedding, "FACES_A_TASK", 200)
    assert occray.evaluate(model, pairs, people) == figures
    assert occray.embed(untrained_run, people).vectors == pytest.approx(here.vectors, abs=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "not a run folder with faces"),
        ("--pairs {pairs} --images {people}/person_0001", "there is no image 'person_"),
        ("--pairs {pairs}", "give --images"),
        ("--pairs {tmp}/none.txt --images {people}", "does not exist"),
        ("--pairs {tmp}/none.bin --images {people}", "--images does not apply"),
        ("--images {people} --protocol cfp", "did you mean 'cfp-f"),
        ("--images {people} --protocol cfp-fp", "has no Protocol/Split"),
        ("--images {people} --protocol ijb", "face_tid_mid"),
        ("--images {people} --protocol attributes", "--attributes FILE"),
        ("--images {people} --protocol identification --occluders {tmp}", "--occluders does not apply"),
        ("--images {people} --by yaw", "--table"),
        ("--images {people} --save-occluded {people}", "give a new or empty folder"),
        ("--images {people} --json {tmp}", "is a folder"),
        ("--images {people} --against {pairs}", "not a usable ONNX model"),
    ],
)
def test_a_mistake_gets_one_line(options, message, model, pairs, people, tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["eval", str(model), *options.format(pairs=pairs, people=people, tmp=tmp_path).split()])
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@needs_shared
@pytest.mark.parametrize("protocol", ["cfp-ff", "cfp-fp"])
def test_cfp(protocol):
    opened = open_unseen(Request(DATA / "cfp/cfp-112.zip", protocol, clean_only=True), []).protocol
    left, right = opened.faces.people[opened.settings["N-N"].T]
    assert np.bincount(opened.pairs.fold).tolist() == [700, 700]
    assert ((left == right) == opened.pairs.same).all()
    poses = {tuple(opened.faces.names[face].split("/")[-2] for face in pair) for pair in opened.settings["N-N"]}
    assert poses == {("frontal", "frontal" if protocol == "cfp-ff" else "profile")}


@needs_shared
@needs_detector
def test_mfr2_is_aligned_and_no_pair_is_left_out(model):
    found = occray.evaluate(model, DATA / "mfr2/pairs.txt", DATA / "mfr2/mfr2.zip", clean_only=True)["N-N"]
    assert found["pairs"] == 848
    assert found["auc"] > 0.5


@needs_shared
def test_ijbs_protocols_on_real_photos_in_its_layout(model, tmp_path):
    write_lfw_as_ijb(tmp_path)
    found = occray.evaluate(model, images=tmp_path)["media"]
    assert found["1:1"]["auc"] > 0.6
    assert found["1:N"]["rank1"] > 0.1  # chance is 0.015


@needs_shared
def test_a_bin_of_matches_alone_says_that_its_accuracy_means_nothing(model):
    found = occray.evaluate(model, DATA / "formats/small_lfw.bin")
    assert (found["O-O"]["pairs"], found["O-O"]["auc"]) == (10, None)
    assert "all matches" in str(found)
