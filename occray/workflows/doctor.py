"""Whether a cluster is fit to train."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import ray

from occray.cluster import checks, nodes
from occray.cluster.resources import LEAST_CPUS, Allocation, alive_nodes, require, room
from occray.cluster.session import ray_session
from occray.cluster.trainer import WorkerGroup
from occray.errors import OccrayError
from occray.storage import locate, locate_output
from occray.storage.location import Location
from occray.tracking.store import TrackingStore

SECONDS_TO_ANSWER = 180
_CLUSTER = "The cluster"


class Finding(NamedTuple):
    place: str
    check: str
    passed: bool
    detail: str

    def __str__(self) -> str:
        return f"{'ok' if self.passed else 'FAILED':<8}{self.check:<13}{self.detail}"


def doctor(data: str | Path | None = None, out: str | Path | None = None) -> list[Finding]:
    """Check every node that is up. With `data` and `out`, also that each can read the store and write runs."""
    store, runs = locate(data) if data else None, locate_output(out) if out else None
    with ray_session(), _marker_in(runs) as marker:
        started = {_name(node): _start_checks(node, store, marker) for node in nodes.alive()}
        findings = [finding for place, answer in started.items() for finding in _collect(place, answer)]
        findings.append(_finding(_CLUSTER, "collectives", _check_collectives))
    return [*findings, _finding(_CLUSTER, "MLflow", partial(_check_mlflow, runs))]


def _start_checks(node: dict[str, Any], store: Location | None, marker: Location | None) -> ray.ObjectRef:
    place, gpus = _name(node), int(node["Resources"].get("GPU", 0))
    wanted = {
        "packages": partial(checks.check_versions, checks.versions()),
        "driver": partial(checks.check_driver, gpus),
        "GPU": partial(checks.check_gpus, gpus),
        "DALI": partial(checks.check_dali, gpus),
        "store": store and partial(checks.check_store, store),
        "output": marker and partial(checks.check_output, marker),
    }
    return nodes.start_on(
        node, lambda: [_finding(place, name, check) for name, check in wanted.items() if check], num_gpus=gpus
    )


def _collect(place: str, answer: ray.ObjectRef) -> list[Finding]:
    try:
        return ray.get(answer, timeout=SECONDS_TO_ANSWER)
    except (ray.exceptions.RayError, TimeoutError) as error:
        ray.cancel(answer, force=True)
        cause = f"no answer ({type(error).__name__}); check that occray is installed there and its GPUs are free."
        return [Finding(place, "node", False, cause)]


def _check_collectives() -> str:
    """Over every GPU, or else over one worker a node."""
    gpus = room(alive_nodes(), {"GPU": 1})
    if gpus == 1:
        return "not needed with one GPU"
    workers = gpus or max(2, sum("CPU" in node for node in alive_nodes()))
    allocation = require(Allocation(workers, LEAST_CPUS, gpu=bool(gpus)), "wait until it is idle")
    WorkerGroup(checks.check_collectives, allocation, spread=True).run()
    return f"{'NCCL' if gpus else 'gloo'} sums over {allocation.workers} workers"


def _check_mlflow(runs: Location | None) -> str:
    """From this node alone, since only a command's driver talks to MLflow."""
    store = TrackingStore((runs or locate("runs")) / "run")
    if not store.is_given:
        return f"runs will be tracked in {store if runs else 'mlflow.db, beside their folders'}"
    try:
        store.connect()
    except Exception as error:  # its message may repeat a password
        raise OccrayError(f"{store} cannot be used ({type(error).__name__}); check MLFLOW_TRACKING_URI.") from None
    return f"{store} answers"


def _finding(place: str, name: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(place, name, True, check())
    except Exception as error:
        return Finding(place, name, False, str(error).strip().partition("\n")[0])


def _name(node: dict[str, Any]) -> str:
    return f"Node {node['NodeManagerAddress']} ({node['NodeID'][:8]})"


@contextmanager
def _marker_in(folder: Location | None) -> Iterator[Location | None]:
    if not folder:
        yield None
        return
    marker = folder / f".doctor-{uuid4().hex}"
    marker.write(b"")
    try:
        yield marker
    finally:
        marker.delete()
