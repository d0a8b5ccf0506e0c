"""Commands in processes of their own, which end with all that they started."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[1]

# Two test files run at once, so no thread may spin while it waits, and Ray's workers must not yield to all others.
SHARING_CORES = {"OMP_WAIT_POLICY": "PASSIVE", "RAY_worker_niceness": "0"}


class Process(subprocess.Popen):
    def __init__(self, *command, **variables):
        self._mark, self._log = uuid.uuid4().hex, tempfile.TemporaryFile()  # noqa: SIM115
        environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")} | SHARING_CORES
        environment |= {"OCCRAY_TEST": self._mark, "SPT_NOENV": "1"}  # else a process title hides the mark
        environment |= {"PATH": f"{BIN}:{os.environ['PATH']}"} | {name: str(v) for name, v in variables.items()}
        options = {"env": environment, "stdout": self._log, "stderr": self._log, "start_new_session": True}
        super().__init__(list(map(str, command)), cwd=ROOT, **options)

    def __exit__(self, *_):
        self.end()

    def output(self):
        return os.pread(self._log.fileno(), 10**7, 0).decode()

    def family(self):
        """All living processes that came from it."""
        processes = psutil.process_iter(["environ"])
        return [each for each in processes if (each.info["environ"] or {}).get("OCCRAY_TEST") == self._mark]

    def end(self):
        while family := self.family():
            send(signal.SIGKILL, family)
        self.wait()

    def wait_until(self, condition, pause=0.2):
        deadline = time.monotonic() + 300
        while not condition():
            assert self.poll() is None, self.output()
            assert time.monotonic() < deadline, self.output()
            time.sleep(pause)

    def succeeds(self):
        assert self.wait(600) == 0, self.output()
        return self.output()


def send(number, processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
