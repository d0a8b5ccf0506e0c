"""Pseudo-labels for a store, by batch inference on Ray Data."""

from functools import partial
from pathlib import Path

import numpy as np
import ray
import torch
from torch import nn

from occray.cluster.parallel import map_chunks
from occray.cluster.plugins import portable_user_parts
from occray.cluster.session import ray_session
from occray.data.attribute_names import OCCLUDING
from occray.data.attributes import imbalance_table, read_attributes, write_predicted
from occray.data.cache import CachedStore, open_store, origin_of
from occray.data.images import network_inputs
from occray.data.store import PREDICTED_ATTRIBUTES, Store
from occray.errors import OccrayError
from occray.models.embedding import embed
from occray.models.saved import load_model
from occray.storage import local_copy, locate_output
from occray.training.hardware import Hardware

CHUNK_IMAGES, BATCH_SIZE = 4096, 128


def label(store: str | Path, model: str | Path) -> dict[str, int]:
    """Predict the five occluding attributes of every face in `store` with the `attributes` run `model`.

    Earlier predictions are replaced; images and given labels stay as they are, and given labels win in training.
    Returns how many faces then have each attribute.
    """
    opened = open_store(locate_output(store))
    opened.check_whole()
    predictor, settings = load_model(local_copy(model), predictor=True)
    rows = range(opened.manifest.images)
    with ray_session():
        portable_user_parts()
        gpu = "GPU" in ray.cluster_resources()
        predict = partial(_predict, opened, predictor, settings.image_size, torch.device("cuda" if gpu else "cpu"))
        chunks = [rows[first : first + CHUNK_IMAGES] for first in rows[::CHUNK_IMAGES]]
        seen = [] if isinstance(opened, CachedStore) else [opened.path]
        probabilities = np.concatenate(map_chunks(predict, chunks, f"Labelling {len(rows):,} faces", gpu, seen))
    if np.isnan(probabilities).any():
        raise OccrayError(f"{model} gives non-finite predictions; train it again with a lower --optimizer.lr.")
    write_predicted(opened.path, probabilities)
    if isinstance(opened, CachedStore):
        (opened.origin / PREDICTED_ATTRIBUTES).upload(opened.path / PREDICTED_ATTRIBUTES)

    labels = read_attributes(opened)
    print(f"Wrote pseudo-labels for {len(rows):,} faces to {origin_of(opened) / PREDICTED_ATTRIBUTES}")
    print(imbalance_table(labels))
    return dict(zip(OCCLUDING, (labels == 1).sum(axis=0).tolist(), strict=True))


def _predict(store: Store, predictor: nn.Module, size: int, device: torch.device, rows: range) -> np.ndarray:
    hardware = Hardware(device, threads=1)
    hardware.tune_process()
    predictor.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    dtype = hardware.dtype("auto")
    with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
        batches = (store.read(np.array(rows[first:][:BATCH_SIZE])) for first in range(0, len(rows), BATCH_SIZE))
        logits = np.concatenate([embed(predictor, network_inputs(batch.to_pylist(), size)) for batch in batches])
    return torch.from_numpy(logits).sigmoid().numpy()
