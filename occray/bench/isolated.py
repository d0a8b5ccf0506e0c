"""Work in a process of its own, whose memory is then the work's alone."""

from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress

import psutil

from occray.bench.turns import fresh_processes

_SECONDS_BETWEEN_LOOKS = 0.2


def isolated[Result](work: Callable[[], Result]) -> tuple[Result, float]:
    """The result, and the most private memory in GB that its process or any below it was seen to hold."""
    most, others = 0, set(psutil.Process().children(recursive=True))
    with fresh_processes(1) as pool:
        future = pool.submit(work)
        while wait([future], _SECONDS_BETWEEN_LOOKS).not_done:
            for process in set(psutil.Process().children(recursive=True)) - others:
                with suppress(psutil.NoSuchProcess):
                    memory = process.memory_info()
                    most = max(most, memory.rss - memory.shared)  # without mapped files and Ray's shared memory
        return future.result(), most / 1e9
