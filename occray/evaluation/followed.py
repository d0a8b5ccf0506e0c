"""A test set that a run is scored on as it trains. Its figures are recorded, and decide nothing."""

from functools import partial

import numpy as np
from torch import nn

from occray.data.split import Split
from occray.data.store import Store
from occray.errors import OccrayError
from occray.evaluation.opening import open_protocol
from occray.evaluation.protocols.verification import Verification
from occray.evaluation.request import Request
from occray.evaluation.views import embed_in_turn
from occray.models.embedding import embed
from occray.settings import Settings


def open_test_pairs(request: Request, store: Store, split: Split) -> Verification:
    """For models that are yet to be trained on `split`, so every mistake in the set shows now."""

    def unseen_rows(given: Store) -> np.ndarray:
        trained_on = given.manifest.fingerprint == store.manifest.fingerprint
        return split.held_rows if trained_on else np.arange(given.manifest.images)

    protocol, _ = open_protocol(request, unseen_rows)
    if not (isinstance(protocol, Verification) and protocol.pairs.has_both_kinds):
        raise OccrayError("this needs pairs, both matches and mismatches; use `occray eval` for other sets.")
    for key in protocol.faces.keys:
        protocol.faces.load(key)
    return protocol


class FollowedSet:
    def __init__(self, settings: Settings, store: Store, split: Split) -> None:
        asked, self._image_size = settings.validation, settings.model.image_size
        request = Request(asked.test_images, asked.test_protocol, asked.test_pairs, asked.test_occluders)
        try:
            if not settings.head:
                raise OccrayError("only a face model can follow it; leave it out.")
            self._protocol = open_test_pairs(request, store, split)
        except OccrayError as error:
            raise OccrayError(f"the test set of --validation.test_*: {error}") from None

    def __call__(self, network: nn.Module) -> dict[str, float]:
        results = self._protocol.score(partial(embed_in_turn, partial(embed, network), self._image_size)).figures
        return {f"test/{view}/{name}": each[name] for view, each in results.items() for name in ("accuracy", "auc")}
