import pytest
import torch

import occray
from occray.errors import OccrayError
from occray.models.saved import load_model
from tests.helpers import records
from tests.servers import tracked

pytestmark = pytest.mark.usefixtures("ray_cluster")
SETTINGS = {"train.workers": 2, "train.device": "cpu", "train.epochs": 4, "model.dropout": 0.1}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return tmp_path_factory.mktemp("my runs")


@pytest.fixture(scope="module")
def finished(ray_cluster, store, runs):
    return occray.train(store.path, runs / "unbroken", "bfl", "tiny", overrides=SETTINGS)


def test_a_run_learns_and_mlflow_has_all_of_it(finished):
    run = finished.model.parent
    written, (client, found) = records(run), tracked(run)
    assert {"config.yaml", "metrics.jsonl", "model.safetensors", "checkpoints"} <= {file.name for file in run.iterdir()}
    assert written[-1]["step"] == 36
    assert written[-1]["loss"] < 0.7 * written[0]["loss"]
    assert written[-1]["validation/N-N/accuracy"] > 0.8
    assert found.info.status == "FINISHED"
    assert found.data.params["bfl.occluded_weight"] == "0.5"
    assert {"lr", "faces_per_second", "data_wait", "loss_occluded", "validation/O-O/accuracy"} < set(found.data.metrics)
    history = client.get_metric_history(found.info.run_id, "loss")
    assert sorted((point.step, point.value) for point in history) == [(r["step"], r["loss"]) for r in written]


def test_a_run_stopped_mid_epoch_resumes_to_the_same_weights(finished, store, runs):
    occray.train(store.path, runs / "broken", "bfl", "tiny", overrides=SETTINGS | {"train.max_steps": 13})
    (runs / "broken/checkpoints/step-00000020.safetensors").write_bytes(b"damaged")
    occray.train(store.path, runs / "broken", "bfl", "tiny", overrides=SETTINGS)
    weights = (load_model(run)[0].state_dict() for run in (runs / "broken", finished.model))
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    client, found = tracked(runs / "broken")
    steps = sorted(point.step for point in client.get_metric_history(found.info.run_id, "loss"))
    assert steps == [record["step"] for record in records(runs / "broken")]


def test_repeating_a_finished_run_changes_nothing(finished, store):
    model, written = finished.model.read_bytes(), records(finished.model.parent)
    assert occray.train(store.path, finished.model.parent, "bfl", "tiny", overrides=SETTINGS) == finished
    assert (finished.model.read_bytes(), records(finished.model.parent)) == (model, written)


def test_a_diverging_run_fails_with_its_cause(store, runs):
    with pytest.raises(OccrayError, match=r"non-finite.*--optimizer\.lr"):
        occray.train(store.path, runs / "diverged", "baseline", "tiny", overrides={"optimizer.lr": 1e30})
    assert tracked(runs / "diverged")[1].info.status == "FAILED"
    assert not (runs / "diverged/model.safetensors").exists()


def test_the_paper_preset_on_a_cpu_says_how_long_it_takes(store, runs, capsys):
    overrides = {"train.max_steps": 2, "train.batch_size": 4, "train.device": "cpu", "validation.identities": 0}
    result = occray.train(store.path, runs / "paper", overrides=overrides)
    assert result.record["step"] == 2
    assert "will take roughly 1 min. `--preset small`" in capsys.readouterr().out


@pytest.mark.gpu
@pytest.mark.parametrize("loader_on_cpu", [False, True])
def test_a_run_learns_on_every_gpu(loader_on_cpu, store, runs):
    overrides = {"train.device": "cuda", "train.epochs": 4, "train.compile": True, "loader.on_cpu": loader_on_cpu}
    result = occray.train(store.path, runs / f"gpu-{loader_on_cpu}", "bfl", "tiny", overrides=overrides)
    assert result.record["validation/N-N/accuracy"] > 0.8
