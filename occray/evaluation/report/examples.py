"""What the report picks out of a verification: its worst mistakes, some attention maps, and points for a t-SNE."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from occray.data.images import network_input
from occray.evaluation.attention import attention_picture
from occray.evaluation.protocols.verification import Verification, Verified
from occray.evaluation.report import plots

MISTAKES, ATTENDED_FACES, VIEWS_EACH = 5, 5, 15
THUMBNAIL = 112


@dataclass(frozen=True)
class Mistake:
    cosine: float
    names: list[str]
    pictures: list[str]


def worst(protocol: Verification, outcome: Verified, setting: str, same: bool) -> list[Mistake]:
    """The matches with the lowest cosines, or the mismatches with the highest."""
    cosines, views = outcome.cosines[setting], protocol.views
    candidates = np.flatnonzero(protocol.pairs.same == same)
    return [
        Mistake(
            float(cosines[pair]),
            [views.faces.names[views.face[view]] for view in protocol.settings[setting][pair]],
            [_jpeg(views.picture(view).resize((THUMBNAIL, THUMBNAIL))) for view in protocol.settings[setting][pair]],
        )
        for pair in candidates[np.argsort(cosines[candidates] * (1 if same else -1), kind="stable")[:MISTAKES]]
    ]


def attention(protocol: Verification, maps_of: Callable[[np.ndarray], np.ndarray], size: int) -> str:
    """Some faces, each beside its occluded view."""
    rights = np.stack([views[:, 1] for name, views in protocol.settings.items() if name != "O-O"], axis=1)
    chosen = np.random.default_rng(0).permutation(rights)[:ATTENDED_FACES].ravel().tolist()
    faces = np.stack([network_input(protocol.views.picture(view), size) for view in chosen])
    return _jpeg(attention_picture(faces, maps_of(faces)))


def t_sne(protocol: Verification, outcome: Verified) -> str:
    """Of the ten people with most faces. Where a set names nobody, its matches say who is who."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    people, count = protocol.faces.people, len(protocol.faces)
    if people is None:
        left, right = protocol.settings["N-N"][protocol.pairs.same].T
        people = connected_components(coo_array((np.ones(len(left)), (left, right)), (count, count)))[1]
    person, occluded = people[protocol.views.face], np.arange(len(protocol.views)) >= count
    chosen = np.concatenate(
        [
            np.flatnonzero((person == each) & (occluded == kind))[:VIEWS_EACH]
            for each in np.argsort(-np.bincount(people), kind="stable")[: len(plots.COLOURS)]
            for kind in (False, True)
        ]
    )
    return plots.t_sne(outcome.embeddings[chosen], person[chosen], occluded[chosen])


def _jpeg(picture: Image.Image) -> str:
    content = io.BytesIO()
    Image.fromarray(np.asarray(picture)).save(content, "JPEG", quality=88)  # pixels only, no metadata
    return plots.data_uri("jpeg", content.getvalue())
