"""Bringing a run to its last step, through lost workers and a cluster that shrinks and grows."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import ray

from occray.cluster.interrupts import stopping_gently
from occray.cluster.job import Job
from occray.cluster.plugins import portable_user_parts
from occray.cluster.polling import repeating
from occray.cluster.resources import Allocation, SpareWorkers, allocate, reallocate
from occray.cluster.trainer import WorkerFailedError, WorkerGroup
from occray.cluster.worker import check_paths, work
from occray.data.cache import origin_of
from occray.errors import OccrayError
from occray.loading.feed import start_helpers

MOST_LOSSES_WITHOUT_PROGRESS = 5

Announce = Callable[[Allocation, int], None]  # called before each group starts, with the steps done


def supervise(
    job: Job, steps_done: int, announce: Announce = lambda *_: None, should_stop: Callable[[], bool] = lambda: False
) -> None:
    """Returns when the model is written, or when a checkpoint is saved after `should_stop` has said so."""
    start_helpers()
    allocation, losses = allocate(job.settings.train), 0
    while True:
        announce(allocation, steps_done)
        try:
            allocation = _run_group(job, allocation, steps_done, should_stop)
            if job.is_finished(steps_done) or should_stop():
                return
        except WorkerFailedError as failure:
            losses += 1
            if not failure.lost or losses > MOST_LOSSES_WITHOUT_PROGRESS:
                raise _logged(failure, job) from failure
            print(f"Lost a worker or its node ({failure}).")
        job.run.request_stop(False)
        steps_before, steps_done = steps_done, job.run.rewind()
        losses = 0 if steps_done > steps_before else losses
        allocation = reallocate(allocation, job.settings.train)


def _run_group(job: Job, allocation: Allocation, steps_done: int, should_stop: Callable[[], bool]) -> Allocation:
    """Returns the allocation with any spare workers that the group stopped for."""
    run, store, parts = job.run, origin_of(job.loader.store), portable_user_parts()
    stored_job, threads = ray.put(job), allocation.threads

    def on_each_worker() -> None:
        check_paths(run, store)
        work(ray.get(stored_job), steps_done, threads, parts)

    group, spare = WorkerGroup(on_each_worker, allocation), SpareWorkers(allocation)
    size_before = len(run.metrics.read())

    def can_grow() -> bool:
        # Only once the group is training, or the spare workers could take its own room.
        lacks_workers = allocation.workers < allocation.most
        return bool(spare.found or (lacks_workers and run.metrics.read(size_before) and spare.ready()))

    def stop_if_needed() -> None:
        with suppress(OSError, OccrayError):  # the workers meet the same trouble, and report it
            if (interrupted.is_set() or should_stop() or can_grow()) and not run.stop_requested():
                run.request_stop()

    with spare, stopping_gently(group.abort) as interrupted, repeating(stop_if_needed):
        group.run()
    return replace(allocation, workers=allocation.workers + spare.found)


def _logged(failure: WorkerFailedError, job: Job) -> OccrayError:
    log = job.run.location / "error.log"
    log.write(failure.details.encode())
    return OccrayError(f"a worker failed ({failure}); details are in {log}, and the same command resumes the run.")
