"""Whole commands in processes of their own: what they listen on, what they leave, and what they join."""

import ipaddress
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from mlflow import MlflowClient

from occray.cluster.session import OFFLINE
from occray.errors import OccrayError
from occray.run_folder import RunFolder
from occray.tracking import Tracker
from tests.helpers import records, tiny

BIN = Path(sys.executable).parent
JOB = Path(__file__).parents[2] / "jobs/train_bfl.py"


@contextmanager
def started(*command, **variables):
    """Yields the process and a function that lists all living processes that came from it."""
    mark = uuid.uuid4().hex
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    environment |= {"OCCRAY_TEST": mark, "SPT_NOENV": "1", **variables}  # else a process title hides the mark

    def family():
        processes = psutil.process_iter(["environ"])
        return [process for process in processes if (process.info["environ"] or {}).get("OCCRAY_TEST") == mark]

    with tempfile.TemporaryFile("w+") as output:
        options = {"env": environment, "stdout": output, "stderr": output, "start_new_session": True}
        process = subprocess.Popen(list(map(str, command)), **options)
        process.output = lambda: os.pread(output.fileno(), 10**6, 0).decode()
        try:
            yield process, family
        finally:
            for member in family():
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait()


def wait_until(condition, process):
    deadline = time.monotonic() + 240
    while not condition():
        assert process.poll() is None, process.output()
        assert time.monotonic() < deadline, process.output()
        time.sleep(0.2)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_loopback(address):
    ip = ipaddress.ip_address(address.ip)
    return (getattr(ip, "ipv4_mapped", None) or ip).is_loopback


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "kill"])
def test_its_own_ray_keeps_to_loopback_and_stopping_leaves_nothing(stop, store, tmp_path):
    run, home = tmp_path / "run", tmp_path / "home"
    home.mkdir()
    settings = "--preset tiny --train.workers 2 --train.device cpu --train.epochs 9999 --train.checkpoint_every 5"
    command = [BIN / "occray", "train", "--data", store.path, "--out", run, *settings.split()]
    with started(*command, HOME=str(home)) as (process, family):
        wait_until(lambda: list(run.glob("checkpoints/step-*")), process)
        pids = {member.pid for member in family()}
        sockets = [connection for connection in psutil.net_connections("tcp") if connection.pid in pids]
        assert sum(connection.status == "LISTEN" for connection in sockets) > 5
        assert [c for c in sockets if not all(map(is_loopback, filter(None, (c.laddr, c.raddr))))] == []

        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)  # a terminal signals the whole group
        assert process.wait(120) == 130, process.output()
        assert family() == []
        assert "Traceback" not in process.output()
    assert not (home / "ray_bootstrap_config.yaml").exists()
    run_id = json.loads((run / "run.json").read_text())["mlflow_run"]
    assert MlflowClient(f"sqlite:///{tmp_path}/mlflow.db").get_run(run_id).info.status == "KILLED"


@pytest.fixture
def given_ray(tmp_path):
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    port, variables = free_port(), OFFLINE | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": uuid.uuid4().hex}
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as short:  # it holds Unix sockets
        options = f"--head --block --port {port} --num-cpus 2 --num-gpus 0 --include-dashboard false --temp-dir {short}"
        with started(BIN / "ray", "start", *options.split(), HOME=str(tmp_path), **variables) as (process, _):
            wait_until(lambda: list(Path(short).glob("session_latest/sockets/raylet")), process)
            yield variables | {"RAY_ADDRESS": f"127.0.0.1:{port}"}


def test_the_job_script_uses_a_given_cluster_and_tracking_store(given_ray, store, tmp_path):
    uri, run = f"sqlite:///{tmp_path}/given.db", tmp_path / "runs/job"
    command = [sys.executable, JOB, "--preset", "tiny", "--data", store.path, "--out", run]
    too_many = ["--train.workers", 8, "--train.resource_timeout", 1]
    with started(*command, *too_many, MLFLOW_TRACKING_URI=uri, **given_ray) as (process, _):
        assert process.wait(240) == 1
        assert "needs 8 workers" in process.output()
    with started(*command, "--train.workers", 2, MLFLOW_TRACKING_URI=uri, **given_ray) as (process, family):
        wait_until(lambda: run.joinpath("metrics.jsonl").stat().st_size, process)
        assert "raylet" not in [member.name() for member in family()]
        assert process.wait(240) == 0, process.output()
        model, ui = process.output().splitlines()[-2:]
    assert model == f"Model: {run}/model.safetensors"
    assert ui.endswith(f"ui --backend-store-uri {uri}")
    assert records(run)[-1]["step"] == 18
    assert [found.info.status for found in MlflowClient(uri).search_runs(["1"])] == ["FINISHED", "FAILED"]
    assert not (tmp_path / "runs/mlflow.db").exists()


def test_an_absent_tracking_server_is_an_error_that_shows_no_password(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:secret@127.0.0.1:{free_port()}")
    with pytest.raises(OccrayError, match=r"MLflow at http://127\.0\.0\.1") as raised:
        Tracker(RunFolder(tmp_path), tiny(), {})
    assert "secret" not in str(raised.value)
