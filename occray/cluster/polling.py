"""Keeping an eye on something while the main thread waits for Ray."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

POLL_SECONDS = 0.5


@contextmanager
def repeating(look: Callable[[], None]) -> Iterator[None]:
    """Call `look` from a thread while the block runs, and once more at its end."""
    finished = threading.Event()

    def repeat() -> None:
        last_look = False
        while not last_look:
            last_look = finished.wait(POLL_SECONDS)
            look()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
