"""A run as the driver plans it and the workers get it."""

from dataclasses import dataclass

from occray.data.cache import open_store
from occray.evaluation.followed import FollowedSet
from occray.loading.loader import Loader, plan_loader
from occray.models.initial import Weights, initial_weights
from occray.objectives import check_objective
from occray.run_folder import RunFolder
from occray.settings import Settings
from occray.storage import Place, locate_output
from occray.training.hardware import COMPILING_PAYS_AFTER, Hardware
from occray.training.loop import last_step


@dataclass(frozen=True)
class Job:
    settings: Settings
    loader: Loader
    run: RunFolder
    initial_weights: Weights

    @property
    def last_step(self) -> int:
        return last_step(self.settings, self.loader.plan.steps_per_epoch)

    def is_finished(self, steps_done: int) -> bool:
        return self.run.info()["model_step"] >= max(self.last_step, steps_done) and self.run.model.is_file()

    def seconds_on(self, hardware: Hardware, workers: int) -> float:
        return hardware.seconds_for(self.last_step * self.settings.train.batch_size // workers, self.settings)

    def is_compiled_on(self, hardware: Hardware, workers: int) -> bool:
        asked = self.settings.train.compile
        return self.seconds_on(hardware, workers) > COMPILING_PAYS_AFTER if asked is None else asked


def plan_job(settings: Settings, data: Place, out: Place) -> Job:
    """Everything that can be refused without starting Ray is refused here."""
    run, store = RunFolder(locate_output(out)), open_store(data, settings.loader.cache)
    store.check_whole()
    loader = plan_loader(settings, store)
    check_objective(settings)
    if settings.validation.follows_test_set:
        FollowedSet(settings, store, loader.plan.split)
    return Job(settings, loader, run, {} if run.checkpoints.steps() else initial_weights(settings))
