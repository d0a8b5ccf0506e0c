"""Joining the Ray cluster that was given, or starting a private one that leaves nothing behind."""

import logging
import os
import secrets
import signal
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import ray
import ray.data
from ray._private import ray_constants
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

from occray.cluster.interrupts import signals_handled_by
from occray.errors import OccrayError

OFFLINE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # binds everything to loopback, on Linux too
    "RAY_GRAFANA_HOST": "DISABLED",
    "RAY_PROMETHEUS_HOST": "disabled",
}
# Ray ends a process that is idle for a second, and each window of the feed would pay for starting another.
KEEP_READERS = {"RAY_idle_worker_killing_time_threshold_ms": "600000"}
# With no dashboard, nobody reads these.
_NO_REPORTS = {
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "REPORTER_UPDATE_INTERVAL_MS": "3600000",
}
_PRIVATE_LABEL = "occray-private"
_BOOTSTRAP_CONFIG = "ray_bootstrap_config.yaml"


@contextmanager
def ray_session(private: bool = False) -> Iterator[None]:
    """Use the caller's own session, else the cluster at RAY_ADDRESS unless `private`, else a new one."""
    if ray.is_initialized():
        yield
        return
    address = "local" if private else os.environ.get("RAY_ADDRESS") or "local"
    with ExitStack() as stack:
        stack.enter_context(signals_handled_by())
        stack.enter_context(_private_ray() if address == "local" else _given_ray(address))
        # Ray's own handler of SIGTERM aborts before the clean-up is done.
        stack.enter_context(signals_handled_by(signal.default_int_handler))
        for name in ("ray.data", "ray.train"):  # our own messages say what went wrong; Ray's log files have the rest
            for handler in logging.getLogger(name).handlers:
                if handler.name == "console":
                    handler.setLevel(logging.CRITICAL)
        yield


def is_private() -> bool:
    return any(_PRIVATE_LABEL in node["Labels"] for node in ray.nodes())


@contextmanager
def _given_ray(address: str) -> Iterator[None]:
    if "://" in address:  # a dashboard's, or Ray Client's, over which Ray Data does not run
        raise OccrayError("RAY_ADDRESS is a URL; use `ray job submit` with it, or unset it to run on this machine.")
    working_directory = Path.cwd()
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise OccrayError(
            f"cannot join the Ray cluster at RAY_ADDRESS={address} ({str(error).strip().splitlines()[0]}); "
            "unset it to run on this machine."
        ) from None
    try:
        yield
    finally:
        ray.shutdown()
        with suppress(OSError):  # a second node on this machine replaces a job's working directory with a new copy
            os.chdir(working_directory)


@contextmanager
def _private_ray() -> Iterator[None]:
    earlier_children = set(psutil.Process().children(recursive=True))
    with ExitStack() as stack:
        token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        stack.enter_context(environment(OFFLINE | KEEP_READERS | _NO_REPORTS | token))
        # Ray has read both of these already.
        stack.callback(setattr, ray_constants, "ENABLE_RAY_CLUSTER", ray_constants.ENABLE_RAY_CLUSTER)
        ray_constants.ENABLE_RAY_CLUSTER = False
        stack.callback(AuthenticationTokenLoader.instance().reset_cache)
        AuthenticationTokenLoader.instance().reset_cache()

        home = stack.enter_context(_scratch_home())
        stack.callback(_shut_down, earlier_children)
        with environment({"HOME": str(home)}):
            ray.init(
                "local",
                include_dashboard=False,
                labels={_PRIVATE_LABEL: "true"},
                logging_level=logging.ERROR,
                log_to_driver=False,
            )
        _end_pollers()
        yield


def _end_pollers() -> None:
    """Ray always starts these. Here there are no logs to forward, no nodes to add and no dashboard to serve."""
    node = ray._private.worker._global_node
    assert node
    for end in (node.kill_log_monitor, node.kill_monitor, node.kill_dashboard):
        end(check_alive=False)


@contextmanager
def _scratch_home() -> Iterator[Path]:
    """Ray probes cloud metadata addresses unless its home has a bootstrap file. Links lead to the real home."""
    with tempfile.TemporaryDirectory(prefix="occray-home-") as folder:
        home = Path(folder)
        (home / _BOOTSTRAP_CONFIG).write_text("{}")
        for entry in Path.home().glob(".*"):  # credentials, caches and user-installed packages
            (home / entry.name).symlink_to(entry)
        yield home


def _shut_down(earlier_children: set[psutil.Process]) -> None:
    with signals_handled_by(signal.SIG_IGN):  # a second Ctrl-C must not cut this short
        ours = set(psutil.Process().children(recursive=True)) - earlier_children
        ray.shutdown(wait_for_processes=True)
        for process in ours:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@contextmanager
def environment(variables: dict[str, str]) -> Iterator[None]:
    earlier = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(earlier)
