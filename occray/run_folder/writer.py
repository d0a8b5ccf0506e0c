"""A worker's writes, off the training thread."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Self

from occray.run_folder import RunFolder
from occray.run_folder.records import Records, format_records, scores_by_step
from occray.training.meter import Record
from occray.training.snapshot import Snapshot

LEAST_PAUSE_SECONDS = 0.2
PAUSE_PER_WRITING = 20  # on S3 an append rewrites the whole file, so appends grow rarer as they grow slower


class RunWriter:
    """A failed write is raised by the next call."""

    def __init__(self, run: RunFolder, checkpoints_kept: int) -> None:
        self._run, self._kept = run, checkpoints_kept
        self._scores = scores_by_step(run.records())
        self._records: SimpleQueue[Record] = SimpleQueue()
        self._snapshots: SimpleQueue[list[Snapshot]] = SimpleQueue()
        self._no_snapshot, self._hurry = threading.Event(), threading.Event()
        self._closing = self._stop_requested = False

    def __enter__(self) -> Self:
        self._no_snapshot.set()
        self._thread = ThreadPoolExecutor(1)
        self._writing = self._thread.submit(self._write_until_closed)
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        self._hurry.set()
        self._thread.shutdown()
        self._writing.result()

    def stop_requested(self) -> bool:
        if self._writing.done():
            self._writing.result()
        return self._stop_requested

    def record(self, record: Record) -> None:
        self._records.put(record)

    def checkpoint(self, snapshots: list[Snapshot]) -> None:
        """Waits only if the checkpoint before is still being written."""
        while not self._no_snapshot.wait(LEAST_PAUSE_SECONDS):
            self.stop_requested()
        self._no_snapshot.clear()
        self._snapshots.put(snapshots)
        self._hurry.set()

    def _write_until_closed(self) -> None:
        pause, last_turn = 0.0, False
        while not last_turn:
            self._hurry.wait(pause)
            self._hurry.clear()
            last_turn, began = self._closing, time.monotonic()
            snapshots = [] if self._snapshots.empty() else self._snapshots.get()
            self._stop_requested = self._run.stop_requested()
            # After taking the snapshot, so that a checkpoint never outlives the records before it.
            records: Records = [self._records.get() for _ in range(self._records.qsize())]
            if records:
                self._run.metrics.append(format_records(records))
                self._scores |= scores_by_step(records)
            pause = max(LEAST_PAUSE_SECONDS, PAUSE_PER_WRITING * (time.monotonic() - began))
            if snapshots:
                self._save(snapshots)
                self._no_snapshot.set()

    def _save(self, snapshots: list[Snapshot]) -> None:
        while snapshots:  # each one's memory is freed once it is written
            self._run.checkpoints.save(snapshot := snapshots.pop(0))
            if not snapshot.classes:
                self._run.checkpoints.prune(snapshot.step, self._kept, self._scores)
