"""Figures on a store's held-out identities. The faces, their pairs and their occluders never change."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from torch import nn

from occray.data.attribute_names import OCCLUDING, UNKNOWN
from occray.data.images import decode, network_inputs
from occray.data.split import Split
from occray.data.store import Store
from occray.evaluation.attention import share_on_eyes
from occray.evaluation.metrics import auc
from occray.evaluation.protocols.verification import Verification
from occray.evaluation.sets.pairs import draw_pairs
from occray.evaluation.views import BATCH_SIZE, Faces, Views, embed_pixels, in_order, pixel_batches
from occray.models.attention import AttentionNetwork
from occray.models.embedding import attention_maps, embed
from occray.models.networks import AttributePredictor
from occray.occlusion.drawn import drawn_occluders
from occray.settings import Settings


class Validation:
    def __init__(self, settings: Settings, store: Store, split: Split, attributes: np.ndarray | None) -> None:
        self._encoded, self._image_size = store.read(split.held_rows).to_pylist(), settings.model.image_size
        pairs = draw_pairs(store.identity[split.held_rows], settings.validation.pairs)
        faces = Faces([""] * len(self._encoded), self._encoded, decode)
        self._verification = Verification(faces, pairs, drawn_occluders(), seed=0)
        unknown = np.full((len(split.held_rows), len(OCCLUDING)), UNKNOWN)
        self._attributes = unknown if attributes is None else attributes[split.held_rows]

    def __call__(self, network: nn.Module) -> dict[str, float]:
        if isinstance(network, AttributePredictor):
            figures = self._attribute_aucs(network)
        else:
            results = self._verification.score(partial(self._embed, network)).figures
            figures = {f"{setting}/accuracy": metrics["accuracy"] for setting, metrics in results.items()}
            figures |= {f"{setting}/auc": metrics["auc"] for setting, metrics in results.items()}
        if isinstance(network, AttentionNetwork):
            figures |= self._attention_on_eyes(network)
        return {f"validation/{name}": value for name, value in figures.items()}

    def _attribute_aucs(self, predictor: nn.Module) -> dict[str, float]:
        """Of those attributes that the held-out faces have with and without."""
        logits = self._over_faces(partial(embed, predictor))
        return {
            f"{name}/auc": auc(scores[labels != UNKNOWN], labels[labels != UNKNOWN] == 1)
            for name, scores, labels in zip(OCCLUDING, logits.T, self._attributes.T, strict=True)
            if {0, 1} <= set(labels)
        }

    def _attention_on_eyes(self, network: AttentionNetwork) -> dict[str, float]:
        glasses = self._attributes[:, OCCLUDING.index("Eyeglasses")]
        if not {0, 1} <= set(glasses):
            return {}
        shares = self._over_faces(lambda faces: share_on_eyes(attention_maps(network, faces)[:, 0]))
        return {
            "a2_on_eyes/with_eyeglasses": float(shares[glasses == 1].mean()),
            "a2_on_eyes/without_eyeglasses": float(shares[glasses == 0].mean()),
        }

    def _over_faces(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        batches = (self._encoded[first : first + BATCH_SIZE] for first in range(0, len(self._encoded), BATCH_SIZE))
        return np.concatenate([function(network_inputs(batch, self._image_size)) for batch in batches])

    def _embed(self, network: nn.Module, views: Views) -> np.ndarray:
        parts = ((numbers, embed_pixels(partial(embed, network), pixels, False)) for numbers, pixels in self._pixels)
        return in_order(len(views), parts)

    @cached_property
    def _pixels(self) -> list[tuple[np.ndarray, list[np.ndarray]]]:
        views = self._verification.views
        return [
            (numbers, [*pixel_batches(decode, part, self._image_size)]) for numbers, part in views.parts(len(views))
        ]
