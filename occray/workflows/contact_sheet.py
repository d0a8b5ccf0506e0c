"""The first faces of a run, through its own plan and DALI graph, as one picture."""

from dataclasses import replace

import numpy as np
import torch
from PIL import Image, ImageDraw

from occray.data.split import hold_out
from occray.data.store import IDENTITIES, Store
from occray.loading.loader import plan_loader
from occray.loading.plan import Choice
from occray.settings import Settings
from occray.share import Share

FACES, COLUMNS = 48, 12
GAP, CAPTION = 4, 16  # pixels


def contact_sheet(store: Store, settings: Settings) -> Image.Image:
    return _drawn(*first_faces(store, settings))


def first_faces(store: Store, settings: Settings) -> tuple[np.ndarray, list[str]]:
    """(faces, views, size, size, 3) and their identities. The second view is the occluded copy, or a pair's other."""
    # A face's draws follow from its position in the epoch, so another batch size shows the same faces.
    faces = min(FACES, hold_out(store.identity, settings.validation.identities).faces) // 2 * 2
    loader = plan_loader(replace(settings, train=replace(settings.train, batch_size=faces)), store)
    (rows,), (with_units,) = loader.plan.choose(range(1), Share())
    encoded = [np.frombuffer(face, np.uint8) for face in store.read(rows).to_pylist()]
    inputs = loader.inputs(0, Share(), encoded, Choice(rows, with_units))
    (batch,) = loader.graph.batches(iter([inputs]), torch.device("cpu"), threads=1)

    names = store.table(IDENTITIES)["name"].take(store.identity[rows]).to_pylist()
    views = np.stack([view.numpy() for view in (batch.faces, batch.occluded) if view is not None], axis=1)
    return views.reshape(faces // settings.group_size, -1, *views.shape[2:]), names[:: settings.group_size]


def _drawn(faces: np.ndarray, names: list[str]) -> Image.Image:
    count, views, size, _, _ = faces.shape
    width, height = size + GAP, CAPTION + views * size + GAP
    sheet = Image.new("RGB", (min(count, COLUMNS) * width + GAP, -(-count // COLUMNS) * height), "white")
    for number, (face, name) in enumerate(zip(faces, names, strict=True)):
        tile = Image.new("RGB", (size, height), "white")
        ImageDraw.Draw(tile).text((0, 2), name.rpartition("/")[2][:size], "black")
        tile.paste(Image.fromarray(np.vstack(list(face))), (0, CAPTION))
        sheet.paste(tile, (GAP + number % COLUMNS * width, number // COLUMNS * height))
    return sheet
