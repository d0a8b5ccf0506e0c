"""A checkpoint is one safetensors file, which appears whole or not at all, after any pieces of Partial FC's table."""

import re
import time
from collections.abc import Iterator

from occray.errors import OccrayError
from occray.models.saved import load_tensors, save_tensors
from occray.storage.location import Location
from occray.training.snapshot import Snapshot

SECONDS_FOR_PIECES = 3600
_NAME = re.compile(r"step-(\d{8,})(\.classes-\d+-\d+)?\.safetensors")


class Checkpoints:
    def __init__(self, folder: Location) -> None:
        self.folder = folder

    def file(self, step: int, classes: range | None = None) -> Location:
        piece = f".classes-{classes.start}-{classes.stop}" if classes else ""
        return self.folder / f"step-{step:08}{piece}.safetensors"

    def steps(self) -> list[int]:
        return sorted(int(name[1]) for name in self._names() if not name[2])

    def save(self, snapshot: Snapshot) -> None:
        pieces = {self.file(snapshot.step, piece).name for piece in snapshot.pieces}
        deadline = time.monotonic() + SECONDS_FOR_PIECES
        while pieces and (missing := pieces - self.folder.files().keys()):
            if time.monotonic() > deadline:
                raise OccrayError(f"another worker has not written {self.folder / min(missing)}; repeat the command.")
            time.sleep(0.2)
        with self.file(snapshot.step, snapshot.classes).writing() as file:
            save_tensors(file, snapshot.tensors, snapshot.description | {"checksum": snapshot.checksum()})

    def load(self, step: int, classes: range | None = None) -> Iterator[Snapshot]:
        """The checkpoint, and one by one those of its pieces that have any of `classes`, or all of them."""
        yield (shared := self._read(step))
        for piece in shared.pieces:
            if not classes or max(piece.start, classes.start) < min(piece.stop, classes.stop):
                yield self._read(step, piece)

    def best_step(self, scores: dict[int, float]) -> int | None:
        """The latest of those with the highest validation score."""
        return max(filter(scores.__contains__, reversed(self.steps())), key=scores.__getitem__, default=None)

    def prune(self, step: int, last: int, scores: dict[int, float]) -> None:
        """Of those up to `step`, keep the `last` few and the one with the best score."""
        kept = {*[saved for saved in self.steps() if saved <= step][-last:], self.best_step(scores)}
        for name in self._names():
            if int(name[1]) < step and int(name[1]) not in kept:
                (self.folder / name[0]).delete()

    def rewind(self) -> int:
        """The newest whole checkpoint's step. Later pieces go, or they could mix with those of the next try."""
        steps = self.steps()
        whole = next(filter(self._is_whole, reversed(steps)), 0)
        if steps and not whole:
            raise OccrayError(f"every checkpoint in {self.folder} is damaged; restore one, or choose another --out.")
        for name in self._names():
            if name[2] and int(name[1]) > whole:
                (self.folder / name[0]).delete()
        return whole

    def _is_whole(self, step: int) -> bool:
        try:
            return all(self.load(step))
        except (OccrayError, FileNotFoundError):
            print(f"{self.file(step)} is damaged, and is passed over.")
            return False

    def _read(self, step: int, classes: range | None = None) -> Snapshot:
        with self.file(step, classes).reading() as file:
            snapshot = Snapshot(step, *load_tensors(file), classes)
        if snapshot.checksum() != snapshot.description.get("checksum"):
            raise OccrayError(f"{self.file(step, classes)} is damaged; restore or remove it.")
        return snapshot

    def _names(self) -> list[re.Match[str]]:
        """Each checkpoint comes before its pieces, so that a crash while deleting leaves none that lacks some."""
        return [name for name in map(_NAME.fullmatch, sorted(self.folder.files(), key=len)) if name]
