"""The embeddings of some photos, and the .npz file that keeps them."""

from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from occray.atomic import published
from occray.errors import OccrayError

FORMAT_VERSION = 1
SUFFIX = ".npz"


@dataclass(frozen=True)
class Embeddings:
    names: list[str]
    people: list[str]  # from the photos' folders or names
    vectors: np.ndarray  # (names, embedding), of unit length
    rejected: dict[str, str]  # why, by the name of each photo that has no row
    signature: np.ndarray  # the embedding of a fixed picture, which a run shares with its export and no other model

    def whole(self) -> "Embeddings":
        """For a use in which no photo may be left out."""
        for name, reason in self.rejected.items():
            more = f", as are {len(self.rejected) - 1:,} more" if len(self.rejected) > 1 else ""
            raise OccrayError(f"{name!r} is unusable ({reason}){more}; replace it, or give --no-align for a crop.")
        return self

    def save(self, file: Path) -> None:
        with published(file) as draft, draft.open("wb") as opened:
            np.savez(
                opened,
                format_version=FORMAT_VERSION,
                names=self.names,
                people=self.people,
                embeddings=self.vectors,
                rejected=np.array([*self.rejected.items()], str).reshape(-1, 2),
                signature=self.signature,
            )

    @classmethod
    def load(cls, file: Path) -> "Embeddings":
        try:
            with file.open("rb") as opened, np.load(opened, allow_pickle=False) as arrays:
                if arrays["format_version"] > FORMAT_VERSION:
                    raise OccrayError(f"{file} has format {arrays['format_version']}; upgrade occray to read it.")
                names, people, rejected = (arrays[key].tolist() for key in ("names", "people", "rejected"))
                vectors, signature = (arrays[key].astype(np.float32) for key in ("embeddings", "signature"))
                if not vectors.shape == (len(names), *signature.shape) == (len(people), len(signature)) or not names:
                    raise ValueError
                return cls(names, people, vectors, dict(rejected), signature)
        except (ValueError, KeyError, TypeError, EOFError, MemoryError, BadZipFile):
            raise OccrayError(f"{file} is damaged or was not written by `occray embed`; make it again.") from None
