"""Ctrl-C and SIGTERM that save the work first."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

SECONDS_TO_SAVE = 20


@contextmanager
def signals_handled_by(handler: Any = None) -> Iterator[None]:
    """Afterwards the earlier handlers are back, whichever Ray has installed meanwhile."""
    is_main = threading.current_thread() is threading.main_thread()  # no other thread gets signals
    earlier = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if is_main}
    for number in earlier if handler else ():
        signal.signal(number, handler)
    try:
        yield
    finally:
        for number, each in earlier.items():
            signal.signal(number, each)


@contextmanager
def stopping_gently(abort: Callable[[], None]) -> Iterator[threading.Event]:
    """The first signal sets the event, on which the block should save and end. It then raises KeyboardInterrupt.

    A second signal, or too long a wait, calls `abort`.
    """
    interrupted = threading.Event()
    deadline = threading.Timer(SECONDS_TO_SAVE, signal.raise_signal, [signal.SIGTERM])

    def handle(*_: object) -> None:
        if interrupted.is_set():
            return abort()
        interrupted.set()
        deadline.start()
        print("Saving a checkpoint. Press Ctrl-C again to stop at once.", file=sys.stderr)

    with signals_handled_by(handle):
        try:
            yield interrupted
        except Exception:
            if not interrupted.is_set():
                raise
        finally:
            deadline.cancel()
    if interrupted.is_set():
        raise KeyboardInterrupt
