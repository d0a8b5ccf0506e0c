"""A sweep whose trials are all known beforehand, and all run to their end."""

from collections.abc import Iterator
from contextlib import contextmanager

from occray.errors import OccrayError
from occray.run_folder.resuming import FREE_ON_RESUME, check_same_settings
from occray.settings import Settings
from occray.storage.location import Location
from occray.sweeps.folder import SweepFolder, Trial


class ListedSweep(SweepFolder):
    stops_early = False

    def __init__(self, location: Location, shared: Settings, listed: dict[str, Settings]) -> None:
        """`listed` has each trial's settings by its name. A later command may add to it, with the same `shared`."""
        super().__init__(location, shared, space={})
        self._listed = listed

    def base(self, trial: Trial) -> Settings:
        return self._listed[trial.name]

    @contextmanager
    def claimed(self, data_facts: dict[str, str | None]) -> Iterator[None]:
        with super().claimed(data_facts):
            known = [trial.name for trial in self.trials]
            if extra := [name for name in known if name not in self._listed]:
                raise OccrayError(f"{self.location} also has {extra[0]}; repeat its command, or change --out.")
            for trial in (trial for trial in self.trials if trial.is_done):  # any other checks itself as it resumes
                run = self.run(trial)
                check_same_settings(run.settings(), self.base(trial), FREE_ON_RESUME, run.location)
            for name in (name for name in self._listed if name not in known):
                self.trials.append(Trial(len(self.trials), {"seed": self._listed[name].seed}, label=name))
            yield
