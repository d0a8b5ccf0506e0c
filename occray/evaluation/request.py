"""What the user asks to score a model on. It imports nothing heavy, because the command line reads it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from occray.errors import OccrayError, unknown_name

DEFAULT_FAR = 1e-3  # of `verify` and `identify`
_OCCLUSION, _PHOTOS = ("occluders", "clean_only", "seed"), ("align", "landmarks")
OPTIONS = {  # of each protocol
    "pairs": ("pairs", *_OCCLUSION, *_PHOTOS),
    "cfp-ff": (*_OCCLUSION, *_PHOTOS),
    "cfp-fp": (*_OCCLUSION, *_PHOTOS),
    "attributes": ("attributes", "seed", *_PHOTOS),
    "identification": ("table", "by", "gallery", *_PHOTOS),
    "ijb": (),
}


@dataclass(frozen=True)
class Request:
    """The fields are the options of `occray eval`, and docs/evaluation.md describes them."""

    images: str | Path | None = None
    protocol: str | None = None
    pairs: str | Path | None = None
    occluders: str | Path | None = None
    clean_only: bool = False
    seed: int = 0
    align: bool | None = None
    landmarks: str | Path | None = None
    attributes: Sequence[str | Path] = ()
    table: str | Path | None = None
    by: Sequence[str] = ()
    gallery: Sequence[str] = ()  # COLUMN=VALUE

    def __post_init__(self) -> None:
        for name in ("attributes", "by", "gallery"):
            value = getattr(self, name)
            object.__setattr__(self, name, (value,) if isinstance(value, str | Path) else tuple(value))
        if self.protocol and self.protocol not in OPTIONS:
            raise unknown_name("protocol", self.protocol, OPTIONS)
        if self.seed < 0:
            raise OccrayError(f"the seed is {self.seed}; give 0 or more.")
        if self.clean_only and self.occluders:
            raise OccrayError("--clean-only uses no occluders; leave out one of the two options.")
        if bool(self.table) != bool(self.by or self.gallery):
            raise OccrayError("--by and --gallery name columns of a --table; give the table and one of them.")
        if unclear := [choice for choice in self.gallery if "=" not in choice]:
            raise OccrayError(f"--gallery has {unclear[0]!r}; give COLUMN=VALUE.")

    @property
    def lacks_faces(self) -> bool:
        """Whether a run's own store has to supply them. CFP and IJB have layouts that no store has."""
        return not (self.images or self.pairs) and self.protocol not in ("cfp-ff", "cfp-fp", "ijb")

    def checked_protocol(self, by_layout: str) -> str:
        """The one named, else the one that the options imply, else `by_layout`. No option is ever ignored."""
        implied = "pairs" if self.pairs else "attributes" if self.attributes else "identification" if self.table else ""
        protocol = self.protocol or implied or by_layout
        self.refuse(f"the protocol {protocol}", but=("images", "protocol", *OPTIONS[protocol]))
        return protocol

    def refuse(self, what: str, but: Sequence[str]) -> None:
        for field in fields(self):
            if field.name not in but and getattr(self, field.name) != field.default:
                raise OccrayError(f"--{field.name.replace('_', '-')} does not apply to {what}; leave it out.")
