"""Running a job's workers under Ray Train."""

import shutil
from uuid import uuid4

from ray.train import RunConfig, ScalingConfig, TrainingFailedError
from ray.train.torch import TorchTrainer

from occray.cluster.plugins import portable_user_parts
from occray.cluster.rendezvous import LoopbackTorchConfig
from occray.cluster.resources import Allocation
from occray.cluster.session import signal_handlers_kept
from occray.cluster.worker import Job, work
from occray.errors import OccrayError


def fit(job: Job, allocation: Allocation) -> None:
    scratch = job.run.path / ".ray-train"  # Ray's own bookkeeping; the checkpoints are ours
    parts = portable_user_parts()
    trainer = TorchTrainer(
        lambda: work(job, allocation.threads, parts),
        torch_config=LoopbackTorchConfig(),
        scaling_config=ScalingConfig(
            num_workers=allocation.workers, use_gpu=allocation.gpu, resources_per_worker=allocation.bundle
        ),
        run_config=RunConfig(name=f"occray-{uuid4().hex[:8]}", storage_path=str(scratch)),
    )
    try:
        with signal_handlers_kept():
            trainer.fit()
    except SystemExit:  # on Ctrl-C, Ray Train would exit as if all had gone well
        raise KeyboardInterrupt from None
    except TrainingFailedError as error:
        raise _explained(error, job) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _explained(error: TrainingFailedError, job: Job) -> Exception:
    failures = list(getattr(error, "worker_failures", {}).values())
    for failure in failures:
        if isinstance(failure, OccrayError | OSError):
            return failure
    log = job.run.path / "error.log"
    log.write_text(str(error))
    cause = (failures or [error])[0]
    summary = f"{type(cause).__name__}: {str(cause).strip().partition(chr(10))[0]}"
    return OccrayError(f"a worker failed ({summary}); details are in {log}, and the same command resumes the run.")
