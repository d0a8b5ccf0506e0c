"""Kill workers, nodes and drivers at random moments, and compare the final weights with an unbroken run's.

python -m tests.faults --runs 6
"""

import argparse
import random
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import torch
from safetensors.torch import load_file

from occray.data.drawn_faces import draw_people
from occray.run_folder import RunFolder
from tests.helpers import store_without_ray
from tests.processes import send
from tests.servers import Cluster

VICTIMS = ("worker", "node", "driver", "all")
SETTINGS = "--preset tiny --model.dropout 0.1 --train.workers 2 --train.checkpoint_every 4"


def arguments(store, run, epochs):
    options = ["--train.epochs", epochs, "--validation.every", 3, "--train.log_every", 2, "--train.device", "cpu"]
    return ["--data", store, "--out", run, *SETTINGS.split(), *options]


def train(cluster, store, run, epochs):
    return cluster.run(sys.executable, "jobs/train_oreo.py", *arguments(store, run, epochs))


def train_through_faults(cluster, store, run, epochs, faults, rng):
    """`faults` has pairs: a victim, and whether it dies inside a checkpoint's write."""
    with ExitStack() as drivers:
        driver = drivers.enter_context(train(cluster, store, run, epochs))
        for victim, inside_write in faults:
            began = time.time()
            driver.wait_until(lambda: (RunFolder(run).records() or [{"time": 0}])[-1]["time"] > began + 1, 0.02)  # noqa: B023
            workers = cluster.training_workers()
            if inside_write:
                _freeze_inside_a_write(driver, workers, run)
            else:
                time.sleep(rng.uniform(0, 0.6))
            step = RunFolder(run).records()[-1]["step"]
            print(f"Killing {victim} after step {step}{', inside a write' * inside_write}.", flush=True)
            assert not (run / "model.safetensors").exists(), "the run is too short for its faults"

            if victim == "worker":
                send(signal.SIGKILL, workers if inside_write else [rng.choice(workers)])
            elif victim == "node":
                cluster.nodes.pop().end()
            else:
                driver.kill()
            if victim == "all":
                cluster.end()
            send(signal.SIGCONT, workers)

            if victim == "node":
                cluster.add_node()
            elif victim == "all":
                cluster.start()
            if victim in ("driver", "all"):
                driver = drivers.enter_context(train(cluster, store, run, epochs))
            driver.wait_until(lambda: not any(worker.is_running() for worker in workers) or victim == "all")  # noqa: B023
        driver.succeeds()


def assert_same_run(run, unbroken):
    torch.testing.assert_close(*(load_file(each / "model.safetensors") for each in (run, unbroken)), rtol=0, atol=0)
    steps, expected = ([record["step"] for record in RunFolder(each).records()] for each in (run, unbroken))
    assert steps == expected


def _freeze_inside_a_write(driver, workers, run):
    def is_writing():
        return any(run.glob("checkpoints/.step-*.partial/.lock"))

    while True:
        driver.wait_until(is_writing, pause=0.0005)
        send(signal.SIGSTOP, workers)
        if is_writing():
            return
        send(signal.SIGCONT, workers)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=6, help="each one meets all four faults")
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    rng = random.Random(given.seed)
    with tempfile.TemporaryDirectory() as scratch, Cluster() as cluster:
        folder = Path(scratch)
        draw_people(folder / "people", range(40), faces_each=8)
        store = store_without_ray(folder / "people", folder / "store").path
        cluster.start()
        train_through_faults(cluster, store, folder / "unbroken", given.epochs, [], rng)
        for number in range(given.runs):
            faults = [(victim, (number + VICTIMS.index(victim)) % 2 == 0) for victim in rng.sample(VICTIMS, 4)]
            train_through_faults(cluster, store, folder / f"run-{number}", given.epochs, faults, rng)
            assert_same_run(folder / f"run-{number}", folder / "unbroken")
            print(f"Run {number} has the unbroken run's weights, bit for bit.", flush=True)


if __name__ == "__main__":
    main()
