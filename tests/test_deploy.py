import sys
import tomllib

import botocore.session
import pytest
import yaml
from botocore.validate import validate_parameters
from mlflow import MlflowClient
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from ray.autoscaler._private.util import prepare_config, validate_config

from occray.cluster.session import KEEP_READERS
from tests.processes import ROOT, Process, free_port

CLUSTER = yaml.safe_load((ROOT / "cluster.yaml").read_text())


def test_the_cluster_file_fits_rays_schema_and_takes_no_default_command():
    config = prepare_config(CLUSTER)
    validate_config(config)
    commands = " ".join(str(value) for key, value in config.items() if key.endswith("_commands"))
    assert "amazonaws" not in commands  # Ray's defaults install a nightly build
    assert "0.0.0.0" not in commands
    assert all((ROOT / source).exists() for source in CLUSTER["file_mounts"].values())


@pytest.mark.parametrize("kind", CLUSTER["available_node_types"])
def test_each_node_is_a_request_that_ec2_takes(kind):
    node = CLUSTER["available_node_types"][kind]["node_config"]
    request = botocore.session.get_session().get_service_model("ec2").operation_model("RunInstances").input_shape
    validate_parameters(node | {"MinCount": 1, "MaxCount": 1}, request)
    assert node["InstanceType"] in request.members["InstanceType"].enum
    assert f"InstanceProfileName: {node['IamInstanceProfile']['Name']}," in (ROOT / "deploy/aws.yaml").read_text()


@pytest.mark.parametrize("file", ["deploy/environment.sh", "docs/clusters.md"])
def test_a_cluster_keeps_its_readers_and_sends_no_statistics(file):
    wanted = KEEP_READERS | {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": "disabled"}
    assert {f"{name}={value}" for name, value in wanted.items()} <= set((ROOT / file).read_text().split())


def test_every_dependency_has_a_pin_that_satisfies_it():
    lines = (ROOT / "deploy/requirements.txt").read_text().splitlines()
    pins = {pin.name: next(iter(pin.specifier)).version for pin in map(Requirement, lines)}
    for needed in map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]):
        assert pins[canonicalize_name(needed.name)] in needed.specifier


def test_mlflows_history_outlives_its_server(bucket, tmp_path):
    port = free_port()
    options = ["--home", bucket, "--port", port, "--database", tmp_path / "head.db"]
    with Process(sys.executable, "deploy/serve_mlflow.py", *options) as server:
        server.wait_until(lambda: "MLflow is up" in server.output())
        client = MlflowClient(f"http://127.0.0.1:{port}")
        run = client.create_run("0").info.run_id
        client.log_text(run, "kept", "note.txt")
        server.terminate()
        server.succeeds()
    (bucket / "mlflow.db").download(tmp_path / "copy.db")
    assert MlflowClient(f"sqlite:///{tmp_path}/copy.db").get_run(run).info.status == "RUNNING"
    assert (bucket / f"artifacts/0/{run}/artifacts/note.txt").read() == b"kept"
