"""What `verify` and `identify` answer."""

from dataclasses import dataclass

from occray.evaluation.outcome import printable


@dataclass(frozen=True)
class Threshold:
    cosine: float  # above it, two faces count as one person
    far: float | None = None  # that it was calibrated for; None if the user chose it
    extrapolated: bool = False  # the held-out faces were too few to measure it

    def __str__(self) -> str:
        purpose = f" for FAR {self.far:g}" if self.far else ""
        return f"threshold {self.cosine:.3f}{purpose}{', extrapolated' * self.extrapolated}"


@dataclass(frozen=True)
class Verdict:
    """True if the photos show one person."""

    same: bool
    cosine: float
    threshold: Threshold

    def __bool__(self) -> bool:
        return self.same

    def __str__(self) -> str:
        return f"{'same person' if self.same else 'different people'}: cosine {self.cosine:.3f}, {self.threshold}"


@dataclass(frozen=True)
class Match:
    photo: str
    threshold: Threshold
    person: str | None = None  # None is "unknown"
    cosine: float | None = None
    nearest: str | None = None  # the gallery's photo with that cosine
    problem: str | None = None  # why the photo could not be used

    def __str__(self) -> str:
        if self.problem:
            return printable(f"{self.photo}: unusable ({self.problem})")
        return printable(f"{self.photo}: {self.person or 'unknown'} (cosine {self.cosine:.3f})")
