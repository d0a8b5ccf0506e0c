"""A sweep's folder. Its state is JSON and the trials' own run folders, so resuming unpickles nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any, Literal
from uuid import uuid4

from occray.config import recorded_settings, to_yaml
from occray.errors import OccrayError
from occray.run_folder import RunFolder
from occray.run_folder.description import read_description, write_description
from occray.run_folder.resuming import FREE_ON_RESUME, check_same_data, check_same_settings
from occray.settings import Settings
from occray.storage.location import Location
from occray.sweeps.space import Range, Space, Values

FORMAT_VERSION = 1
SWEEP_FILE = "sweep.json"


@dataclass
class Trial:
    number: int
    values: Values
    status: Literal["unfinished", "finished", "stopped", "failed"] = "unfinished"
    error: str | None = None
    # Up to the one that ended it: each has "progress" from 0 to 100, "score", "N-N", "N-O" and "O-O".
    validations: list[dict[str, float]] = field(default_factory=list)
    is_tracked: bool = False  # MLflow has all of it
    label: str = ""  # a name in place of its number

    @property
    def is_done(self) -> bool:
        """A failed one is tried again by the next command."""
        return self.status in ("finished", "stopped")

    @property
    def name(self) -> str:
        return self.label or f"trial-{self.number:03}"


class SweepFolder:
    stops_early = True  # its poor trials

    def __init__(self, location: Location, settings: Settings, space: Space) -> None:
        self.location, self.settings, self.space = location, settings, space
        self.trials: list[Trial] = []
        self.description: dict[str, Any] = {}
        self._file, self._config = location / SWEEP_FILE, location / "base.yaml"

    def base(self, trial: Trial) -> Settings:
        """The settings that its values change."""
        return self.settings

    def left_of(self, trials: int) -> int:
        return max(trials, len(self.trials)) - sum(trial.is_done for trial in self.trials)

    def run(self, trial: Trial) -> RunFolder:
        return RunFolder(self.location / "trials" / trial.name)

    def identity(self, trial: Trial) -> str:
        """Of its run, and known before that begins."""
        return f"{self.description['id']}t{trial.number}"

    @contextmanager
    def claimed(self, data_facts: dict[str, str | None]) -> Iterator[None]:
        """Hold the folder for a new sweep, or for resuming the one in it."""
        space = {key: asdict(domain) if isinstance(domain, Range) else domain for key, domain in self.space.items()}
        with self.location.held():
            before = read_description(self._file, FORMAT_VERSION)
            if not before and self.location.files():
                raise OccrayError(f"{self.location} has files, and is not a sweep of occray; choose another --out.")
            if before.get("trials"):
                self._check_resumable(before, data_facts, space)
                self.trials = [Trial(**trial) for trial in before["trials"]]
            self.description = {"id": before["id"] if self.trials else uuid4().hex, **data_facts, "space": space}
            self.save()
            self._config.write(to_yaml(self.settings).encode())
            yield

    def save(self) -> None:
        write_description(self._file, FORMAT_VERSION, self.description | {"trials": list(map(asdict, self.trials))})

    def _check_resumable(self, before: dict[str, Any], data_facts: dict[str, str | None], space: dict) -> None:
        with self._config.reading() as file:
            free = FREE_ON_RESUME - {"train.max_steps", "validation.every"}  # trials are compared by these
            check_same_settings(recorded_settings(file), self.settings, free, self.location)
        check_same_data(before, data_facts, self.location)
        for key in sorted(before["space"].keys() | space.keys()):
            if (old := before["space"].get(key)) != (new := space.get(key)):
                raise OccrayError(f"{self.location} searched {key} over {old}, and not {new}; choose another --out.")
