"""Progress: a bar on a terminal, and a line now and then in a log."""

import time
from collections import deque
from collections.abc import Iterable
from datetime import timedelta
from statistics import median
from typing import Any, Self

from rich import get_console
from rich.progress import BarColumn, Progress, TextColumn, track

SECONDS_BETWEEN_LINES = 15


def counted[Item](items: Iterable[Item], total: int, description: str) -> Iterable[Item]:
    return track(items, description, total, transient=True) if get_console().is_interactive else items


class TrainingProgress:
    def __init__(self, steps_done: int, last_step: int, batch_size: int) -> None:
        self._last_step, self._batch_size = last_step, batch_size
        self._rates: deque[float] = deque(maxlen=5)
        self._printed = -float("inf")
        self._bar = Progress(BarColumn(bar_width=None), TextColumn("{task.description}", markup=False), expand=True)
        self._bar.disable = not self._bar.console.is_interactive
        self._task = self._bar.add_task("starting workers", total=last_step, completed=steps_done)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def show(self, record: dict[str, Any]) -> None:
        step = record["step"]
        self._rates.append(record["faces_per_second"])
        loss = "non-finite" if record["loss"] is None else f"{record['loss']:.3f}"
        line = f"step {step}/{self._last_step}  loss {loss}"
        if len(self._rates) > 1 or step == self._last_step:  # the first step includes start-up and compiling
            seconds_left = (self._last_step - step) * self._batch_size / median(self._rates)
            line += f"  {record['faces_per_second']:,.0f} faces/s  data wait {record['data_wait']:.0%}"
            line += f"  {timedelta(seconds=round(seconds_left))} left"
        self._bar.update(self._task, completed=step, description=line)

        if self._bar.disable and (step == self._last_step or time.monotonic() - self._printed > SECONDS_BETWEEN_LINES):
            self._printed = time.monotonic()
            print(line, flush=True)
        if record["skipped_updates"]:
            print(f"Skipped {record['skipped_updates']} non-finite updates before step {step}.", flush=True)
        for part in ("validation", "test"):
            figures = [(*key.split("/")[1:], value) for key, value in record.items() if key.startswith(f"{part}/")]
            accuracies = [f"{name} {rest[1]:.1%}" for name, *rest in figures if rest[0] == "accuracy"]
            aucs = [f"{name} AUC {rest[1]:.3f}" for name, *rest in figures if rest[0] == "auc"]
            if accuracies or aucs:
                print(f"{part.title()} at step {step}: {'  '.join(accuracies or aucs)}", flush=True)
