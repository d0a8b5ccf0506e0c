"""A sweep, as the driver sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from occray.cluster.job import plan_job
from occray.config import Config, flatten, resolve_settings, to_yaml
from occray.errors import OccrayError
from occray.settings import Settings
from occray.storage import as_given, locate_output
from occray.storage.location import Location
from occray.sweeps.folder import SweepFolder
from occray.sweeps.plots import settings_plot, tradeoff_plot
from occray.sweeps.ranking import Row, as_csv, as_text, ranked, ranking_rows
from occray.sweeps.space import default_space, read_space, trial_settings
from occray.tracking.tracker import Tracker
from occray.workflows.sweeping import publish, swept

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
    config: Config = None,
    overrides: Mapping[str, Any] | None = None,
    trials: int = 16,
    space: str | Path | None = None,
    concurrent: int | None = None,
) -> TuneResult:
    """Search settings on the held-out identities of `data`, or resume the sweep in `out`.

    The first arguments are those of `train`, but `recipe` defaults to "oreo-bfl". The YAML file `space` says what
    to search; by default that is λ, the triplet margin and the occlusion scales, less any in `overrides`.
    """
    if not 1 <= trials <= MOST_TRIALS:
        raise OccrayError(f"give --trials from 1 to {MOST_TRIALS:,}.")
    settings = _validating_often(resolve_settings(recipe, preset, config, overrides, "oreo-bfl"))
    job = plan_job(settings, data, out)
    searched = read_space(Path(space), settings) if space else default_space(settings, flatten(overrides or {}))
    sweep = SweepFolder(locate_output(out), settings, searched)
    with swept(sweep, job, trials, concurrent) as tracker:
        best = _publish(sweep, tracker)
    return TuneResult(as_given(best), ranking_rows(sweep), tracker.how_to_open())


def _validating_often(settings: Settings) -> Settings:
    every = min(settings.validation.every, -(-settings.train.epochs // LEAST_VALIDATIONS))
    return replace(settings, validation=replace(settings.validation, every=every))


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
    publish(files, sweep, tracker)
    tracker.tag("best_trial", best.name)
    tracker.summarise({"best/score": best.validations[-1]["score"]}, step=len(sweep.trials))
    return sweep.location / "best.yaml"
