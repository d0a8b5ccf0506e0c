"""What training leaves for those who evaluate and use its model."""

from pathlib import Path

import numpy as np
import pytest

import occray
from occray.data.split import hold_out
from occray.errors import OccrayError
from occray.evaluation.followed import FollowedSet
from occray.run_folder import RunFolder
from occray.storage import locate
from occray.tracking.tracker import Tracker
from tests.helpers import tiny
from tests.processes import free_port
from tests.servers import mlflow_server, tracked


@pytest.fixture(scope="module")
def trained(ray_cluster, store, people, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(people.parent)
        overrides = {"train.device": "cpu", "validation.test_pairs": "pairs.txt", "validation.test_images": "people"}
        return occray.train(
            store.path, tmp_path_factory.mktemp("runs") / "run", "baseline", "tiny", overrides=overrides
        )


def test_a_followed_test_set_gets_the_figures_of_eval(trained, people):
    for setting, figures in occray.evaluate(trained.model.parent, people.with_name("pairs.txt"), people).items():
        assert trained.record[f"test/{setting}/auc"] == pytest.approx(figures["auc"], abs=0.01)  # it may be in bf16
    held_out = [trained.record[f"validation/{setting}/accuracy"] for setting in ("N-N", "N-O", "O-O")]
    assert trained.record["validation/score"] == pytest.approx(np.mean(held_out))


def test_a_fault_in_a_followed_set_names_the_setting(store):
    with pytest.raises(OccrayError, match=r"validation\.test_.*none\.bin does not exist"):
        FollowedSet(tiny(validation__test_pairs="none.bin"), store, hold_out(store.identity, 2))


def test_the_stored_threshold_gives_its_far_on_the_held_out_faces_and_is_exported(trained, store, tmp_path):
    rows = hold_out(store.identity, tiny().validation.identities).held_rows
    faces, people = store.read(rows).to_pylist(), store.identity[rows]
    occray.export(trained.model.parent, tmp_path / "model.onnx")
    for model in (trained.model.parent, tmp_path / "model.onnx"):
        vectors, threshold = occray.embed(model, faces).vectors, occray.verify(model, *faces[:2], far=0.1).threshold
        impostors = (vectors @ vectors.T)[people[:, None] < people]
        assert (impostors > threshold.cosine).mean() == pytest.approx(0.1, abs=2 / len(impostors))


def test_mlflow_gets_the_model_and_the_report(trained, tmp_path):
    run = trained.model.parent
    client, found = tracked(run)
    assert [each.source_run_id for each in client.search_logged_models(["1"])] == [found.info.run_id]
    page = occray.report(run, tmp_path / "page.html", clean_only=True).read_text()
    assert "4 identities held out" in page
    assert Path(client.download_artifacts(found.info.run_id, "page.html")).read_text() == page
    assert "image/jpeg" in page


def test_a_server_gets_the_report_without_faces_unless_asked(trained, tmp_path, monkeypatch):
    run, uri = trained.model.parent, f"http://127.0.0.1:{(port := free_port())}"
    with mlflow_server(tmp_path, port):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        Tracker(locate(run), RunFolder(run).info()["id"], {}).end("FINISHED")
        for send_faces in (False, True):
            occray.report(run, tmp_path / "page.html", clean_only=True, send_faces=send_faces)
            (sent,) = tmp_path.glob("artifacts/**/page.html")
            assert ("image/jpeg" in sent.read_text()) == ("person_0" in sent.read_text()) == send_faces
