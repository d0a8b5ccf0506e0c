"""Sharing out the cores. Whole batches side by side keep them busier than one batch split over all of them."""

import os

MOST_LANES = 8  # each holds a batch's activations, and their Python takes turns


def lanes() -> int:
    return min(_cores(), MOST_LANES)


def threads_a_lane() -> int:
    return _cores() // lanes()


def _cores() -> int:
    given = os.environ.get("OMP_NUM_THREADS", "")  # Ray sets it to a task's CPUs
    return max(1, int(given)) if given.isdecimal() else len(os.sched_getaffinity(0))
