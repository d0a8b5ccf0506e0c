"""A whole `occray train`, beside its bare step and beside a plain PyTorch script."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch

from occray.bench.baselines import usual_loader
from occray.bench.steps import UsualStep, as_batch_faces, tuned_step, usual_dtype, whole_machine
from occray.bench.turns import WARM_UP_STEPS, Step, check_seconds, take_turns
from occray.cluster.job import plan_job
from occray.config import Config, changed_settings, resolve_settings, to_yaml
from occray.data.store import Store
from occray.errors import OccrayError
from occray.objectives.base import Batch
from occray.run_folder import RunFolder
from occray.settings import Settings
from occray.training.hardware import Hardware
from occray.training.loop import EARLY_RECORDS


def bench_train(
    data: str | Path,
    out: str | Path | None = None,
    recipe: str | None = None,
    preset: str | None = None,
    config: Config = None,
    overrides: Mapping[str, Any] | None = None,
    seconds: float = 60.0,
) -> dict[str, dict[str, float]]:
    """Run the command, into `out` if the run is to be kept, and then each baseline for `seconds`.

    "occray" has `first_step_seconds`, `whole_seconds` and the steady `faces_per_second`; "bare step" has only the last.
    BFL and `hybrid` also get "plain script", whose `whole_seconds` is extrapolated from its start and its rate.
    """
    check_seconds(seconds)
    settings = resolve_settings(recipe, preset, config, overrides, default_preset="small")
    hardware = whole_machine(settings.train.device)
    if hardware.device.type == "cuda":  # the baselines have one GPU, whereas on a CPU they have every core
        settings = changed_settings(settings, {"train.workers": 1})
    with tempfile.TemporaryDirectory(prefix="occray-bench-") as scratch:
        job = plan_job(settings, data, out or Path(scratch, "run"))
        if job.run.info() or job.last_step <= max(EARLY_RECORDS):
            raise OccrayError(f"timing needs a new --out, and more than {max(EARLY_RECORDS)} steps.")
        Path(scratch, "config.yaml").write_text(to_yaml(settings))
        results = {"occray": _time_command(Path(scratch, "config.yaml"), data, job.run, settings.train.batch_size)}

    classes, store = job.loader.plan.split.classes, job.loader.store
    ways: dict[str, Callable[[], Step]] = {
        "bare step": partial(tuned_step, settings, classes, hardware, job.is_compiled_on(hardware, workers=1))
    }
    has_units = settings.adds_copies and settings.occlusion and settings.occlusion.name == "units"
    if has_units and settings.head and not settings.head.sample_rate:
        ways["plain script"] = partial(_plain_step, settings, store, hardware)
    for name, timed in take_turns(ways, seconds).items():
        results[name] = {"faces_per_second": settings.train.batch_size * timed["steps_per_second"]}
        if name == "plain script":
            steps_left = job.last_step - WARM_UP_STEPS[hardware.device.type == "cuda"]
            results[name]["whole_seconds"] = timed["start_seconds"] + steps_left / timed["steps_per_second"]
    return results


def _time_command(config: Path, data: str | Path, run: RunFolder, batch_size: int) -> dict[str, float]:
    command = [sys.executable, "-m", "occray", "train", f"--config={config}", f"--data={data}", f"--out={run}"]
    began = time.time()
    if subprocess.run(command, env=os.environ | {"RAY_ADDRESS": "local"}, stdout=sys.__stderr__).returncode:
        raise OccrayError("the run failed, as the line above says.")
    ended, records = time.time(), run.records()
    warm, last = next(record for record in records if record["step"] >= max(EARLY_RECORDS)), records[-1]
    return {
        "first_step_seconds": records[0]["time"] - began,
        "whole_seconds": ended - began,
        "faces_per_second": batch_size * (last["step"] - warm["step"]) / (last["time"] - warm["time"]),
    }


def _plain_step(settings: Settings, store: Store, hardware: Hardware) -> Step:
    update = UsualStep(settings, store.manifest.identities, hardware, usual_dtype(hardware))
    workers = hardware.threads - 1 if hardware.device.type == "cuda" else 1  # on a CPU, one outruns the model
    batches = iter(usual_loader(store, settings, max(1, workers)))

    def step() -> None:
        *faces, labels = next(batches)
        # The objective takes grey levels, and normalises them itself.
        update(Batch(labels, *(as_batch_faces(torch.add(127.5, each, alpha=127.5)) for each in faces)))

    return step
