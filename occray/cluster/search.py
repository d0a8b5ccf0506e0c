"""Optuna proposes trials and ASHA stops them, each with its memory in the sweep's folder."""

from itertools import chain
from types import SimpleNamespace
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from ray.tune.schedulers import ASHAScheduler

from occray.sweeps.folder import SweepFolder, Trial
from occray.sweeps.space import Range, Values, value_of

FIRST_RUNG = 25  # % of a trial's steps. Here and at 50%, the worse half stops.
RANDOM_TRIALS = 5  # before Optuna's model takes over
_TRIES_FOR_NEW_VALUES = 1000


class Proposals:
    """Unfinished trials come first. A new sweep begins with the settings as they are."""

    def __init__(self, sweep: SweepFolder) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        seed = (sweep.settings.seed + len(sweep.trials)) % 2**32  # or an interruption would bring the same ones again
        sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed)
        self._model = optuna.create_study(direction="maximize", sampler=sampler)
        self._chance = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
        self._sweep, self._space = sweep, {key: _distribution(domain) for key, domain in sweep.space.items()}
        if not sweep.trials:
            sweep.trials.append(Trial(0, {key: value_of(sweep.settings, key) for key in sweep.space}))
        self._waiting = [trial for trial in sweep.trials if not trial.is_done]
        for trial in sweep.trials:
            self.learn(trial)

    def next_trial(self) -> Trial | None:
        """Never values that were tried, which would give the same run. None if there are no others."""
        if self._waiting:
            return self._waiting.pop(0)
        trials = self._sweep.trials
        for study in chain([self._model], [self._chance] * _TRIES_FOR_NEW_VALUES):
            values = self._values(study.ask(self._space).params)
            if all(values != trial.values for trial in trials):
                trials.append(Trial(len(trials), values))
                return trials[-1]
        return None

    def learn(self, trial: Trial) -> None:
        if trial.is_done:
            point, score = self._point(trial.values), trial.validations[-1]["score"]
            self._model.add_trial(optuna.trial.create_trial(params=point, distributions=self._space, value=score))

    def _values(self, point: dict[str, Any]) -> Values:
        return {
            key: _rounded(point[key], domain) if isinstance(domain, Range) else domain[point[key]]
            for key, domain in self._sweep.space.items()
        }

    def _point(self, values: Values) -> dict[str, Any]:
        """The nearest in the space; only the first trial can lie outside it."""
        point = {}
        for key, domain in self._sweep.space.items():
            if isinstance(domain, Range):
                point[key] = min(max(values[key] or 0, domain.min), domain.max)
            else:
                point[key] = domain.index(values[key]) if values[key] in domain else 0
        return point


class Pruner:
    """ASHA's verdicts. The caller carries them out."""

    def __init__(self, earlier: list[Trial]) -> None:
        self._asha = ASHAScheduler("progress", "score", "max", 100, FIRST_RUNG, 2, stop_last_trials=False)
        for trial in earlier:
            for validation in trial.validations * trial.is_done:
                self.stops(trial, validation)

    def stops(self, trial: Trial, validation: dict[str, float]) -> bool:
        named: Any = SimpleNamespace(trial_id=trial.name)
        no_controller: Any = None
        self._asha.on_trial_add(no_controller, named)
        return self._asha.on_trial_result(no_controller, named, validation) == ASHAScheduler.STOP


def _distribution(domain: Range | list[Any]) -> BaseDistribution:
    if isinstance(domain, list):
        return CategoricalDistribution(range(len(domain)))  # places, because a choice may itself be a list
    if isinstance(domain.min, int) and isinstance(domain.max, int):
        return IntDistribution(domain.min, domain.max, log=domain.log)
    return FloatDistribution(domain.min, domain.max, log=domain.log)


def _rounded(value: float, domain: Range) -> float:
    """To three digits, so that the table shows what was run."""
    return value if isinstance(value, int) else min(max(float(f"{value:.3g}"), domain.min), domain.max)
