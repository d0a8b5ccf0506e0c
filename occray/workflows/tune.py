"""A sweep, as the driver sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from occray.cluster.job import Job, plan_job
from occray.cluster.polling import repeating
from occray.cluster.session import ray_session
from occray.cluster.tuner import run_trials
from occray.config import flatten, resolve_settings, to_yaml
from occray.data.cache import origin_of
from occray.errors import OccrayError
from occray.settings import Settings
from occray.storage import as_given, locate_output
from occray.storage.location import Location
from occray.sweeps.folder import SweepFolder
from occray.sweeps.plots import settings_plot, tradeoff_plot
from occray.sweeps.ranking import Row, as_csv, as_text, ranked, ranking_rows
from occray.sweeps.space import default_space, read_space, trial_settings
from occray.tracking.tracker import Tracker
from occray.workflows.reporting import announce_data, ending, tracked_parameters
from occray.workflows.trial_reporting import TrialReporter

MOST_TRIALS = 10_000
LEAST_VALIDATIONS = 4  # of each trial, so that a poor one can be stopped after a quarter of its steps


@dataclass(frozen=True)
class TuneResult:
    best: Path | str  # best.yaml
    ranking: list[Row]  # the best trial first
    mlflow_ui: str

    def __str__(self) -> str:
        return f"{as_text(self.ranking)}\nBest settings, for --config: {self.best}\nMLflow UI: {self.mlflow_ui}"


def tune(
    data: str | Path,
    out: str | Path,
    recipe: str | None = None,
    preset: str | None = None,
    config: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    trials: int = 16,
    space: str | Path | None = None,
    concurrent: int | None = None,
) -> TuneResult:
    """Search settings on the held-out identities of `data`, or resume the sweep in `out`.

    The first arguments are those of `train`, but `recipe` defaults to "oreo-bfl". The YAML file `space` says what
    to search; by default that is λ, the triplet margin and the occlusion scales, less any in `overrides`.
    """
    if not 1 <= trials <= MOST_TRIALS or (concurrent is not None and concurrent < 1):
        raise OccrayError(f"give --trials from 1 to {MOST_TRIALS:,}, and --concurrent of 1 or more.")
    settings = resolve_settings(recipe, preset, Path(config) if config else None, overrides, "oreo-bfl")
    settings = _validating_often(settings)
    job = plan_job(settings, data, out)
    _check_scorable(job)
    searched = read_space(Path(space), settings) if space else default_space(settings, flatten(overrides or {}))
    sweep, store = SweepFolder(locate_output(out), settings, searched), job.loader.store

    with sweep.claimed(job.loader.data_facts()):
        searching = {f"space.{key}": domain for key, domain in searched.items()}
        tracker = Tracker(sweep.location, sweep.description["id"], tracked_parameters(settings, store) | searching)
        with ending(tracker):
            tracker.check_usable()
            with TrialReporter(sweep, store, tracker) as reporter:
                if sum(trial.is_done for trial in sweep.trials) < max(trials, len(sweep.trials)):
                    announce_data(job)
                    with ray_session(), repeating(reporter.relay):
                        run_trials(sweep, origin_of(store), trials, concurrent, reporter.began, reporter.ended)
            best = _publish(sweep, tracker)
    return TuneResult(as_given(best), ranking_rows(sweep), tracker.how_to_open())


def _validating_often(settings: Settings) -> Settings:
    every = min(settings.validation.every, -(-settings.train.epochs // LEAST_VALIDATIONS))
    return replace(settings, validation=replace(settings.validation, every=every))


def _check_scorable(job: Job) -> None:
    if not job.settings.head:
        raise OccrayError("a sweep is scored on face verification, which recipe 'attributes' does not learn.")
    if not len(job.loader.plan.split.held_rows):
        raise OccrayError("a sweep is scored on held-out identities, and there are none; set --validation.identities.")


def _publish(sweep: SweepFolder, tracker: Tracker) -> Location:
    rows, best = ranking_rows(sweep), ranked(sweep.trials)[0]
    if best.status != "finished":
        causes = [trial.error for trial in sweep.trials if trial.error]
        raise OccrayError(f"no trial finished; {causes[0] if causes else 'raise --trials.'}")
    files = {
        "best.yaml": to_yaml(trial_settings(sweep.settings, best.values)).encode(),
        "ranking.csv": as_csv(rows).encode(),
        "settings.png": settings_plot(rows, sweep.space),
        "tradeoff.png": tradeoff_plot(rows),
    }
    for name, content in files.items():
        (sweep.location / name).write(content)
        tracker.attach(sweep.location / name)
    tracker.tag("best_trial", best.name)
    tracker.summarise({"best/score": best.validations[-1]["score"]}, step=len(sweep.trials))
    return sweep.location / "best.yaml"
