"""A given cluster of two nodes, as `ray up` would make it."""

import random
import re

import pytest

from occray.run_folder import RunFolder
from tests import faults
from tests.helpers import records
from tests.processes import BIN, free_port
from tests.servers import QUICK_TO_MISS_A_NODE, Cluster, mlflow_server, tracked

EPOCHS = 14


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="module")
def cluster(runs):
    port = free_port()
    variables = QUICK_TO_MISS_A_NODE | {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}"}
    with mlflow_server(runs, port), Cluster(dashboard=True, **variables) as cluster:
        cluster.start()
        yield cluster


@pytest.fixture(scope="module")
def submitted(cluster, store, runs):
    """The job's log."""
    arguments = faults.arguments(store.path, runs / "job", EPOCHS)
    with cluster.submit("python", "jobs/train_oreo.py", *arguments, "--loader.cache", "true") as job:
        job.wait_until(lambda: all(map(cluster.training_workers, cluster.nodes)))
        return job.succeeds()


def test_a_submitted_job_trains_on_both_nodes_and_the_server_gets_all_but_faces(submitted, cluster, runs):
    client, found = tracked(runs / "job", cluster.variables["MLFLOW_TRACKING_URI"])
    assert f"Model: {runs}/job/model.safetensors" in submitted
    assert f"/runs/{found.info.run_id}" in submitted
    assert "MLflow does not have" not in submitted
    assert found.outputs.model_outputs
    assert (found.info.status, found.data.params["recipe"]) == ("FINISHED", "oreo-bfl")
    assert found.data.metrics["loss"] == records(runs / "job")[-1]["loss"]
    assert (runs / "job/attention.png").exists()
    assert "attention.png" not in [file.path for file in client.list_artifacts(found.info.run_id)]
    assert len(list(cluster.folder.glob("cache-*/*/files/faces-00000.arrow"))) == 2
    assert not (runs / "mlflow.db").exists()


def test_the_doctor_checks_every_node(cluster, store, runs):
    with cluster.run(BIN / "occray", "doctor", "--data", store.path.parent, "--out", runs) as doctor:
        assert doctor.wait(300) == 1
        lines = [" ".join(line.split()) for line in doctor.output().splitlines()]
    assert sum(line.startswith("FAILED store it sees no store") for line in lines) == 2
    assert sum(line.startswith(("ok DALI", "ok output")) for line in lines) == 4
    assert "ok collectives gloo sums over 2 workers" in lines
    assert lines[-2].startswith("ok MLflow")
    assert lines[-1].startswith("error: 2 of 14 checks failed")


def test_a_killed_worker_and_driver_change_no_bit(submitted, cluster, store, runs):
    cases = [("worker", True), ("driver", False)]
    faults.train_through_faults(cluster, store.path, runs / "broken", EPOCHS, cases, random.Random(0))
    faults.assert_same_run(runs / "broken", runs / "job")
    client, found = tracked(runs / "broken", cluster.variables["MLFLOW_TRACKING_URI"])
    steps = sorted(point.step for point in client.get_metric_history(found.info.run_id, "loss"))
    assert steps == [record["step"] for record in records(runs / "broken")]


def test_an_elastic_run_shrinks_with_the_cluster_and_grows_again(cluster, store, runs):
    run = RunFolder(runs / "elastic")
    settings = "--preset tiny --train.workers 1,2 --train.epochs 9999 --validation.every 9999 --train.device cpu"
    settings += " --train.compile false --train.checkpoint_every 20"
    with cluster.run(BIN / "occray", "train", "--data", store.path, "--out", run, *settings.split()) as driver:
        driver.wait_until(run.checkpoints.steps)
        cluster.nodes.pop().end()
        driver.wait_until(lambda: "on 1 worker" in driver.output())
        cluster.add_node()
        driver.wait_until(lambda: driver.output().count("Resuming") == 2)
        assert re.findall(r"on (\d) worker", driver.output()) == ["2", "1", "2"]
    assert run.checkpoints.steps()[-1] == run.records()[-1]["step"] > 20
