import csv
import time

import pytest
import ray

import occray
from occray.config import resolve_settings
from tests.servers import tracked

pytestmark = pytest.mark.usefixtures("ray_cluster")


def test_a_sweep_stops_a_poor_trial_outlives_a_failed_one_and_goes_on_later(store, tmp_path):
    out, space = tmp_path / "sweep", tmp_path / "space.yaml"
    space.write_text("optimizer.lr: [1e-9]\ntrain.batch_size: [32, 4096]")  # learns nothing; exceeds the store
    overrides = {"train.epochs": 16, "train.device": "cpu", "seed": 0}
    first = occray.tune(store.path, out, "bfl", "tiny", None, overrides, 1, space)
    result = occray.tune(store.path, out, "bfl", "tiny", None, overrides, 3, space)

    assert [row["status"] for row in result.ranking] == ["finished", "stopped", "failed"]
    assert result.ranking[0] == first.ranking[0]
    assert result.ranking[1]["progress"] == 25
    assert resolve_settings(config=result.best).optimizer.lr == 6e-3
    assert [row["status"] for row in csv.DictReader((out / "ranking.csv").read_text().splitlines())][-1] == "failed"

    client, parent = tracked(out)
    children = client.search_runs(["1"], f"tags.mlflow.parentRunId = '{parent.info.run_id}'")
    assert sorted(child.info.status for child in children) == ["FAILED", "FINISHED", "KILLED"]
    assert parent.data.metrics["best/score"] == result.ranking[0]["score"]
    artifacts = {file.path for file in client.list_artifacts(parent.info.run_id)}
    assert artifacts == {"best.yaml", "ranking.csv", "settings.png", "tradeoff.png"}

    deadline = time.monotonic() + 60
    while ray.available_resources().get("CPU") != ray.cluster_resources()["CPU"]:
        assert time.monotonic() < deadline, "a trial has kept its CPUs"
        time.sleep(0.1)
