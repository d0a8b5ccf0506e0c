"""Real Ray nodes, MLflow and S3, all on loopback."""

import json
import shutil
import sys
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
from mlflow import MlflowClient

from occray.cluster.session import OFFLINE
from tests.processes import BIN, Process, free_port, is_listening

MINIO = shutil.which("minio", path=f"{sys.prefix}/s3/bin") or shutil.which("minio")
QUICK_TO_MISS_A_NODE = {"RAY_health_check_period_ms": 500, "RAY_health_check_initial_delay_ms": 0}

# The switch that keeps Ray on loopback also makes `ray start` refuse a second node. Only that check is told otherwise.
_JOINING = "s.ray_constants = types.SimpleNamespace(**vars(s.ray_constants) | {'ENABLE_RAY_CLUSTER': True})"
RAY = (sys.executable, "-c", f"import types, ray.scripts.scripts as s; {_JOINING}; s.main()")


class Cluster:
    """A head and further nodes, each with one CPU and a cache of its own."""

    def __init__(self, dashboard=False, **variables):
        self._scratch = tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True)  # short, for sockets
        self.folder, self.nodes = Path(self._scratch.name), []
        (self.folder / "ray_bootstrap_config.yaml").write_text("{}")
        self.variables = OFFLINE | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": uuid.uuid4().hex} | variables
        self.variables |= {"HOME": self.folder, "GLOO_SOCKET_IFNAME": "lo", "RAY_ADDRESS": f"127.0.0.1:{free_port()}"}
        self.dashboard_port = free_port() if dashboard else None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.end()
        self._scratch.cleanup()

    def start(self, nodes=2):
        head = ["--head", "--port", self.variables["RAY_ADDRESS"].partition(":")[2], "--temp-dir", self.folder]
        head += ["--dashboard-port", self.dashboard_port] if self.dashboard_port else ["--include-dashboard", "false"]
        self._start_node(*head, "--dashboard-agent-listen-port", free_port())
        for _ in range(nodes - 1):
            self.add_node()

    def add_node(self):
        self._start_node("--address", self.variables["RAY_ADDRESS"], "--dashboard-agent-listen-port", free_port())

    def end(self):
        while self.nodes:
            self.nodes.pop().end()

    def run(self, *command, **variables):
        return Process(*command, **self.variables | variables)

    def submit(self, *command):
        address = f"http://127.0.0.1:{self.dashboard_port}"
        return self.run(BIN / "ray", "job", "submit", "--working-dir", ".", "--", *command, RAY_ADDRESS=address)

    def training_workers(self, node=None):
        workers = []
        for process in (process for each in ([node] if node else self.nodes) for process in each.family()):
            with suppress(psutil.NoSuchProcess):
                workers += [process] * ("RayTrainWorker" in "".join(process.cmdline()))
        return workers

    def _start_node(self, *options):
        sizes = ["--num-cpus", 1, "--num-gpus", 0, "--object-store-memory", 2**29]
        cache = self.folder / f"cache-{uuid.uuid4().hex}"
        node = self.run(*RAY, "start", "--block", *sizes, *options, OCCRAY_CACHE=cache, PYTHONUNBUFFERED=1)
        self.nodes.append(node)
        node.wait_until(lambda: "Ray runtime started" in node.output())


def mlflow_server(folder, port):
    stores = ["--backend-store-uri", f"sqlite:///{folder}/server.db", "--artifacts-destination", folder / "artifacts"]
    lean = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    server = Process(BIN / "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1, *stores, **lean)
    server.wait_until(lambda: is_listening(port))
    return server


def s3_server(folder, address="127.0.0.1"):
    """The server, which has a bucket named `faces`, and its clients' variables."""
    port, user, secret = free_port(), "occray", uuid.uuid4().hex
    (folder / "data/faces").mkdir(parents=True)
    options = ["--address", f"{address}:{port}", "--certs-dir", folder / "certs", folder / "data"]
    quiet = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CI_CD": "1"}
    server = Process(MINIO, "server", *options, MINIO_ROOT_USER=user, MINIO_ROOT_PASSWORD=secret, **quiet)
    server.wait_until(lambda: "API:" in server.output())
    credentials = {"AWS_ACCESS_KEY_ID": user, "AWS_SECRET_ACCESS_KEY": secret, "AWS_DEFAULT_REGION": "us-east-1"}
    return server, credentials | {"AWS_ENDPOINT_URL": f"http://{address}:{port}"}


def tracked(run, uri=None):
    """The client, and the MLflow run of a run folder."""
    client = MlflowClient(uri or f"sqlite:///{run.parent}/mlflow.db")
    identity = json.loads(next(file for file in (run / "run.json", run / "sweep.json") if file.exists()).read_text())
    (found,) = client.search_runs(["1"], f"tags.`occray.id` = '{identity['id']}'")
    return client, found
