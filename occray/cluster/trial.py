"""What Ray Tune runs for a trial: the driver of one training run, on the sweep's own node."""

from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ray import tune

from occray.cluster.job import Job, plan_job
from occray.cluster.polling import POLL_SECONDS
from occray.cluster.supervisor import supervise
from occray.errors import OccrayError
from occray.registry import UserParts, user_parts
from occray.run_folder.records import SCORE, RecordFollower
from occray.settings import Settings
from occray.storage.location import Location
from occray.sweeps.ranking import VIEWS
from occray.sweeps.space import Values, trial_settings


@dataclass(frozen=True)
class TrialOrder:
    base: Settings
    values: Values
    data: Location
    out: Location
    identity: str
    stop_file: Path  # the sweep makes it. If Tune ended the trial itself, Ray Train's workers would keep their CPUs.


def run_trial(config: dict[str, Any], parts: UserParts) -> None:
    """Reports each validation, also those from before an interruption, and then any failure."""
    user_parts.update(parts)
    try:
        _follow(config["order"])
    except (OccrayError, OSError) as error:
        tune.report({"failure": str(error)})


def _follow(order: TrialOrder) -> None:
    job = plan_job(trial_settings(order.base, order.values), order.data, order.out)
    with job.run.claimed(job.settings, job.loader.data_facts(), order.identity), ThreadPoolExecutor(1) as thread:
        steps_done, new_records = job.run.rewind(), RecordFollower(job.run.metrics)
        training = thread.submit(_train, job, steps_done, order.stop_file)
        ended = False
        while not ended:
            ended = bool(wait([training], POLL_SECONDS).done)
            for record in (record for record in new_records() if SCORE in record):
                accuracies = {view: record[f"validation/{view}/accuracy"] for view in VIEWS}
                tune.report({"progress": 100 * record["step"] / job.last_step, "score": record[SCORE], **accuracies})
        training.result()


def _train(job: Job, steps_done: int, stop_file: Path) -> None:
    if not job.is_finished(steps_done):
        supervise(job, steps_done, should_stop=stop_file.exists)
