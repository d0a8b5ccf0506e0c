"""With no cluster given: what a command listens on, and what it leaves."""

import ipaddress
import os
import signal

import psutil
import pytest

from occray.run_folder import RunFolder
from tests.processes import BIN, Process
from tests.servers import tracked


def is_loopback(address):
    ip = ipaddress.ip_address(address.ip)
    return (getattr(ip, "ipv4_mapped", None) or ip).is_loopback


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "kill"])
def test_its_own_ray_keeps_to_loopback_and_stopping_saves_and_leaves_nothing(stop, store, tmp_path):
    run, home = RunFolder(tmp_path / "run"), tmp_path / "home"
    home.mkdir()
    settings = "--preset tiny --train.device cpu --train.epochs 9999 --validation.every 9999 --train.compile false"
    settings += f" --train.checkpoint_every 99999 --train.workers {2 if stop == signal.SIGINT else 1}"
    with Process(BIN / "occray", "train", "--data", store.path, "--out", run, *settings.split(), HOME=home) as process:
        process.wait_until(run.records)
        pids = {member.pid for member in process.family()}
        sockets = [connection for connection in psutil.net_connections("tcp") if connection.pid in pids]
        assert sum(connection.status == "LISTEN" for connection in sockets) > 5
        assert [c for c in sockets if not all(map(is_loopback, filter(None, (c.laddr, c.raddr))))] == []
        commands = [each.info["cmdline"] or [] for each in psutil.process_iter(["cmdline"]) if each.pid in pids]
        assert not [word for command in commands for word in command if word.endswith(("monitor.py", "dashboard.py"))]

        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)  # a terminal signals the whole group
        assert process.wait(120) == 130, process.output()
        assert process.family() == []
        assert "Traceback" not in process.output()
    assert run.checkpoints.steps() == [run.records()[-1]["step"]]
    assert not (home / "ray_bootstrap_config.yaml").exists()
    assert tracked(tmp_path / "run")[1].info.status == "KILLED"
