"""One group of workers under Ray Train, from its start until it ends, is stopped or breaks."""

import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from uuid import uuid4

import ray
from ray.train.v2._internal.callbacks import DatasetsCallback
from ray.train.v2._internal.callbacks.placement_group_callback import PlacementGroupCleanerCallback
from ray.train.v2._internal.exceptions import RayTrainError
from ray.train.v2.api.config import FailureConfig, RunConfig, ScalingConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.train.v2.api.exceptions import TrainingFailedError

from occray.cluster.rendezvous import ProcessGroupConfig
from occray.cluster.resources import Allocation
from occray.cluster.session import environment
from occray.errors import OccrayError

_CONTROLLER = {"RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0", "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "1"}
_PEER_GONE = re.compile(r"gloo|NCCL error|ncclRemoteError|Connection (closed|reset)|DistNetworkError", re.IGNORECASE)


class WorkerFailedError(Exception):
    """`lost` says that a process or a node went away, and not that the code failed."""

    def __init__(self, summary: str, details: str, lost: bool) -> None:
        super().__init__(summary)
        self.details, self.lost = details, lost


class _LeanTrainer(DataParallelTrainer):
    """Without the helper processes that we have no use for, each of which takes seconds to start."""

    controller: Any = None

    def _create_default_callbacks(self) -> list[Any]:
        unused = (DatasetsCallback, PlacementGroupCleanerCallback)  # the feed is ours, and a group ends with its job
        return [each for each in super()._create_default_callbacks() if not isinstance(each, unused)]

    def _register_sigint_handler(self, controller: Any) -> None:
        self.controller = controller  # signals are the caller's


class WorkerGroup:
    def __init__(self, function: Callable[[], None], allocation: Allocation, spread: bool = False) -> None:
        self._function = function
        self._scaling = ScalingConfig(
            num_workers=allocation.workers,
            use_gpu=allocation.gpu,
            resources_per_worker=allocation.bundle,
            placement_strategy="SPREAD" if spread else "PACK",
        )
        self._trainer: _LeanTrainer | None = None

    def run(self) -> None:
        # The caller restarts a broken group, because it may need another size; Ray would wait for ever.
        never_retry = FailureConfig(max_failures=0, controller_failure_limit=0, max_preemption_failures=0)
        name = f"occray-{uuid4().hex[:8]}"
        # The folder is for Ray's bookkeeping; checkpoints are ours.
        with tempfile.TemporaryDirectory(prefix="occray-") as scratch, environment(_CONTROLLER):
            self._trainer = trainer = _LeanTrainer(
                self._function,
                backend_config=ProcessGroupConfig(),
                scaling_config=self._scaling,
                run_config=RunConfig(name, scratch, failure_config=never_retry),  # type: ignore[arg-type]
            )
            try:
                trainer.fit()
            except (TrainingFailedError, ray.exceptions.RayActorError) as error:
                raise _explained(error) from error

    def abort(self) -> None:
        """From a signal handler or another thread."""
        if self._trainer and self._trainer.controller:
            with suppress(ray.exceptions.RayError):
                self._trainer.controller.abort.remote()


def _explained(error: Exception) -> Exception:
    failures = list(getattr(error, "worker_failures", {}).values()) or [getattr(error, "controller_failure", error)]
    for failure in failures:
        if isinstance(failure, OccrayError) or (isinstance(failure, OSError) and failure.strerror):
            return failure
    own = [failure for failure in failures if not _is_loss(failure)]
    cause = (own or failures)[0]
    summary = f"{type(cause).__name__}: {str(cause).strip().partition(chr(10))[0]}"
    return WorkerFailedError(summary, str(error), lost=not own)


def _is_loss(failure: Exception) -> bool:
    return isinstance(failure, RayTrainError | ray.exceptions.RayError) or bool(_PEER_GONE.search(str(failure)))
