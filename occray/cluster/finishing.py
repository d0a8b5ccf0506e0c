"""What the first worker makes of the trained network. It has the faces, which the driver may not."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
from torch import nn

from occray.data.images import decode, network_input
from occray.evaluation.attention import attention_picture
from occray.evaluation.calibration import MOST_FACES, calibrate
from occray.evaluation.views import Faces, Views, embed_in_turn, to_unit_length
from occray.loading.loader import Loader
from occray.models.attention import AttentionNetwork
from occray.models.embedding import attention_maps, embed
from occray.models.networks import network_kind
from occray.models.saved import save_model
from occray.occlusion.drawn import drawn_occluders

ATTENTION_PICTURE = "attention.png"
FACES, UNDER_OCCLUDERS = 12, 3


def write_results(network: nn.Module, loader: Loader, folder: Path) -> None:
    """Every file written into `folder` goes to the run folder."""
    settings = loader.settings
    calibration = _calibration(network, loader) if settings.head and len(loader.plan.split.held_rows) else None
    save_model(folder, network.state_dict(), settings.model, network_kind(settings), calibration)
    if isinstance(network, AttentionNetwork):
        pixels = _sample_faces(loader)
        attention_picture(pixels, attention_maps(network, pixels)).save(folder / ATTENTION_PICTURE)


def _calibration(network: nn.Module, loader: Loader) -> dict | None:
    """On held-out faces, embedded as `verify` does it."""
    rows = np.random.default_rng(0).permutation(loader.plan.split.held_rows)[:MOST_FACES]
    views = Views.plain(Faces([""] * len(rows), loader.store.read(rows).to_pylist(), decode))
    embeddings = embed_in_turn(partial(embed, network), loader.settings.model.image_size, views)
    calibration = calibrate(to_unit_length(embeddings), loader.store.identity[rows])
    return asdict(calibration) if calibration else None


def _sample_faces(loader: Loader) -> np.ndarray:
    """Held-out faces if there are any: one with each attribute, some with none, and some under drawn occluders."""
    rng, held = np.random.default_rng(0), loader.plan.split.held_rows
    rows = rng.permutation(held if len(held) else min(loader.store.manifest.images, 2000))
    examples = [] if loader.attributes is None else [rows[has][:1] for has in (loader.attributes[rows] == 1).T]
    chosen = np.concatenate([*examples, rows[::-1]])[:FACES]

    faces, occluders = [decode(face) for face in loader.store.read(chosen).to_pylist()], drawn_occluders()
    faces[-UNDER_OCCLUDERS:] = [occluders.occlude(face, rng) for face in faces[-UNDER_OCCLUDERS:]]
    return np.stack([network_input(face, loader.settings.model.image_size) for face in faces])
