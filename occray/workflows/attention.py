"""The picture of a run's attention. It shows faces, so it stays in the run folder."""

import numpy as np

from occray.atomic import published
from occray.data.images import decode, network_input
from occray.evaluation.attention import attention_picture
from occray.loading.loader import Loader
from occray.models.attention import AttentionNetwork
from occray.models.embedding import attention_maps
from occray.models.saved import load_model
from occray.occlusion.drawn import drawn_occluders
from occray.run_folder import RunFolder

FACES, UNDER_OCCLUDERS = 12, 3


def draw_attention(run: RunFolder, loader: Loader) -> None:
    """Held-out faces if there are any: one with each attribute, some with none, and some under drawn occluders."""
    network, settings = load_model(run.path)
    assert isinstance(network, AttentionNetwork)
    rng, held = np.random.default_rng(0), loader.plan.split.held_rows
    rows = rng.permutation(held if len(held) else min(loader.store.manifest.images, 2000))
    examples = [] if loader.attributes is None else [rows[has][:1] for has in (loader.attributes[rows] == 1).T]
    chosen = np.concatenate([*examples, rows[::-1]])[:FACES]

    faces, occluders = [decode(face) for face in loader.store.read(chosen).to_pylist()], drawn_occluders()
    faces[-UNDER_OCCLUDERS:] = [occluders.occlude(face, rng) for face in faces[-UNDER_OCCLUDERS:]]
    pixels = np.stack([network_input(face, settings.image_size) for face in faces])
    with published(run.attention_picture) as draft:
        attention_picture(pixels, attention_maps(network, pixels)).save(draft)
