"""Steps in processes of their own that take turns, so that a change in the machine's speed meets them all."""

import multiprocessing
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

from occray.errors import OccrayError

TURNS = 3
WARM_UP_STEPS = {False: 2, True: 10}  # by whether there is a GPU, where cuDNN searches and graphs are recorded

Step = Callable[[], object]

_step: Step  # in a contestant's process


def fresh_processes(count: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))


def check_seconds(seconds: float) -> None:
    if not 0 < seconds <= 3600:
        raise OccrayError(f"the time is {seconds} seconds; give more than 0 and at most 3600.")


def take_turns(builders: Mapping[str, Callable[[], Step]], seconds: float) -> dict[str, dict[str, float]]:
    """For each: the `start_seconds` until it is warm, and then its `steps_per_second` over `seconds`."""
    with ExitStack() as stack:
        pools = {name: stack.enter_context(fresh_processes(1)) for name in builders}
        results, totals = {}, {name: [0.0, 0.0] for name in builders}
        for name, pool in pools.items():
            began = time.perf_counter()
            pool.submit(_warm_up, builders[name]).result()
            results[name] = {"start_seconds": time.perf_counter() - began}
        for _ in range(TURNS):
            for name, pool in pools.items():
                steps, elapsed = pool.submit(_run, seconds / TURNS).result()
                totals[name] = [totals[name][0] + steps, totals[name][1] + elapsed]
    return {name: results[name] | {"steps_per_second": steps / elapsed} for name, (steps, elapsed) in totals.items()}


def _warm_up(build: Callable[[], Step]) -> None:
    import torch

    global _step
    _step = build()
    for _ in range(WARM_UP_STEPS[torch.cuda.is_initialized()]):
        _run(0)


def _run(seconds: float) -> tuple[int, float]:
    import torch

    steps, began = 0, time.perf_counter()
    while not steps or time.perf_counter() - began < seconds:
        _step()
        steps += 1
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return steps, time.perf_counter() - began
