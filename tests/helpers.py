import io
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from occray.config import resolve_settings
from occray.data.files import open_tree
from occray.data.sources.folders import identity_folders
from occray.data.store import Store
from occray.data.writing import finish_store, write_shard
from occray.objectives.base import Batch

SHARED = Path(__file__).parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the shared research data is not beside this checkout")
CPU = torch.device("cpu")
DEVICES = [CPU, pytest.param(torch.device("cuda", 0), marks=pytest.mark.gpu, id="gpu")]


def tiny(recipe="bfl", **overrides):
    """Write `train__epochs=3` for train.epochs."""
    return resolve_settings(recipe, "tiny", overrides={k.replace("__", "."): v for k, v in overrides.items()})


def store_without_ray(source, folder, shard_images=100):
    tree = open_tree(source)
    found = identity_folders(source, list(tree.listing()))
    names = list(found.identity_of)
    folder.mkdir()
    chunks = [names[first : first + shard_images] for first in range(0, len(names), shard_images)]
    finish_store(folder, found, [write_shard(folder / f"part-{n}", tree, c) for n, c in enumerate(chunks)], "")
    return Store(folder)


def random_batch(faces=6, size=32, classes=5, seed=0, occluded=True):
    generator = torch.Generator().manual_seed(seed)
    pixels = torch.randint(256, (2, faces, size, size, 3), generator=generator, dtype=torch.uint8)
    return Batch(torch.randint(classes, (faces,), generator=generator), pixels[0], pixels[1] if occluded else None)


def encode(picture, kind="PNG", **options):
    buffer = io.BytesIO()
    (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(buffer, kind, **options)
    return buffer.getvalue()


def records(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def through_graph(settings, encoded, device=CPU, seed=0):
    """One batch through the DALI graph, without Ray."""
    from occray.loading.graph import FaceGraph

    graph = FaceGraph(settings, stored_size=112)
    (batch,) = graph.batches(iter([graph_inputs(graph, encoded, seed)]), device, threads=1)
    return batch


def graph_inputs(graph, encoded, seed=0):
    uniform = np.random.default_rng(seed).integers(2**16, size=(len(encoded), graph.draws_per_face)) / 2**16
    faces = [np.frombuffer(face, np.uint8) for face in encoded]
    return graph.inputs(faces, np.arange(len(encoded)), uniform.astype(np.float32))
