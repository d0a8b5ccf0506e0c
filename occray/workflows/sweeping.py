"""Running a sweep's trials, with MLflow following."""

from collections.abc import Iterator
from contextlib import contextmanager

from occray.cluster.job import Job
from occray.cluster.polling import repeating
from occray.cluster.session import ray_session
from occray.cluster.tuner import run_trials
from occray.data.cache import origin_of
from occray.errors import OccrayError
from occray.sweeps.folder import SweepFolder
from occray.tracking.tracker import Tracker
from occray.workflows.reporting import announce_data, ending, tracked_parameters
from occray.workflows.trial_reporting import TrialReporter


@contextmanager
def swept(sweep: SweepFolder, job: Job, trials: int, concurrent: int | None) -> Iterator[Tracker]:
    """The block runs once `trials` have ended, while the folder is still held and its MLflow run open."""
    _check(job, concurrent)
    store = job.loader.store
    with sweep.claimed(job.loader.data_facts()):
        searching = {f"space.{key}": domain for key, domain in sweep.space.items()}
        parameters = tracked_parameters(sweep.settings, store) | searching
        tracker = Tracker(sweep.location, sweep.description["id"], parameters)
        with ending(tracker):
            tracker.check_usable()
            with TrialReporter(sweep, store, tracker) as reporter:
                if sweep.left_of(trials):
                    announce_data(job)
                    with ray_session(), repeating(reporter.relay):
                        run_trials(sweep, origin_of(store), trials, concurrent, reporter.began, reporter.ended)
            yield tracker


def publish(files: dict[str, bytes], sweep: SweepFolder, tracker: Tracker) -> None:
    for name, content in files.items():
        (sweep.location / name).write(content)
        tracker.attach(sweep.location / name)


def _check(job: Job, concurrent: int | None) -> None:
    if concurrent is not None and concurrent < 1:
        raise OccrayError(f"--concurrent is {concurrent}; give 1 or more.")
    if not job.settings.head:
        raise OccrayError("a sweep is scored on face verification, which recipe 'attributes' does not learn.")
    if not len(job.loader.plan.split.held_rows):
        raise OccrayError("a sweep is scored on held-out identities, and there are none; set --validation.identities.")
