import io
import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import try_to_load_from_cache
from PIL import Image

from occray.config import resolve_settings
from occray.data import detector
from occray.data.alignment import TEMPLATE, warp
from occray.data.parts import Preparation
from occray.data.sources import open_sources
from occray.data.store import Store
from occray.data.writing import finish_store, workspace_for
from occray.objectives.base import Batch
from occray.share import Share
from occray.training.step import TrainStep

SHARED = Path(__file__).parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the shared research data is not beside this checkout")
needs_detector = pytest.mark.skipif(
    not os.environ.get(detector.WEIGHTS_VARIABLE) and not try_to_load_from_cache(detector.REPOSITORY, detector.FILE),
    reason=f"the detector's weights are not downloaded, and {detector.WEIGHTS_VARIABLE} is not set",
)
CPU = torch.device("cpu")
GPU = torch.device("cuda", 0)
DEVICES = [CPU, pytest.param(GPU, marks=pytest.mark.gpu, id="gpu")]
BANDED = {"model__backbone": "banded", "model__embedding_size": 40}


def tiny(recipe="bfl", **overrides):
    """Write `train__epochs=3` for train.epochs."""
    return resolve_settings(recipe, "tiny", overrides={k.replace("__", "."): v for k, v in overrides.items()})


def store_without_ray(source, folder, shard_images=100):
    work = Preparation(open_sources([source]))
    with workspace_for(folder) as workspace:
        for part in work.parts(shard_images):
            work.write(workspace, part)
        finish_store(folder, [work.folder_of(part, workspace) for part in work.parts(shard_images)], "")
    return Store(folder)


def random_batch(faces=6, size=32, classes=5, seed=0, occluded=True):
    generator = torch.Generator().manual_seed(seed)
    pixels = torch.randint(256, (2, faces, size, size, 3), generator=generator, dtype=torch.uint8)
    return Batch(torch.randint(classes, (faces,), generator=generator), pixels[0], pixels[1] if occluded else None)


def encode(picture, kind="PNG", **options):
    buffer = io.BytesIO()
    (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(buffer, kind, **options)
    return buffer.getvalue()


def photo_of(face, zoom=2.0, degrees=10.0):
    """A larger photo with an aligned face somewhere in it, and that face's landmarks."""
    a = zoom * np.exp(1j * np.radians(degrees))
    b = (90 + 85j) * zoom - a * (56 + 56j)
    points = a * (TEMPLATE @ [1, 1j]) + b
    return warp(face, a, b, int(180 * zoom)), np.stack([points.real, points.imag], axis=1)


def records(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def through_graph(settings, encoded, device=CPU, seed=0, stored_size=112, **facts):
    """One batch through the DALI graph, without Ray."""
    from occray.loading.graph import FaceGraph

    graph = FaceGraph(settings, stored_size)
    (batch,) = graph.batches(iter([graph_inputs(graph, encoded, seed, **facts)]), device, threads=1)
    return batch


def graph_inputs(graph, encoded, seed=0, **facts):
    uniform = np.random.default_rng(seed).integers(2**16, size=(len(encoded), graph.draws_per_face)) / 2**16
    faces = [np.frombuffer(face, np.uint8) for face in encoded]
    return graph.inputs(faces, uniform.astype(np.float32), labels=np.arange(len(encoded)), **facts)


def step_gradients(objective, batch, places, device=CPU, **overrides):
    """For a worker with these places of the batch: its loss, and what the real step hands to the optimiser."""
    recipe = "bfl" if batch.attributes is None else "oreo"  # with pairs or without
    update, gradients = TrainStep(objective, tiny(recipe, train__batch_size=len(batch.labels), **overrides), device), []
    update.optimizer.register_step_pre_hook(
        lambda *_: gradients.extend(parameter.grad.cpu().clone() for parameter in objective.parameters())
    )
    return update(batch.part(places).to(device), lr=0.1)["loss"].cpu(), gradients


def on_workers(workers, function, folder):
    """What `function(share)` returns in each of as many processes, joined by gloo."""
    torch.multiprocessing.spawn(_worker, (workers, function, folder), nprocs=workers)
    return [torch.load(folder / f"{rank}.pt") for rank in range(workers)]


def _worker(rank, workers, function, folder):
    torch.set_num_threads(1)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group("gloo", f"file://{folder}/rendezvous-{workers}", rank=rank, world_size=workers)
    torch.save(function(Share(rank, workers)), folder / f"{rank}.pt")
    torch.distributed.destroy_process_group()


def assert_same_value_and_gradient(found, expected, inputs):
    torch.testing.assert_close(found, expected)
    weights = torch.randn_like(found)
    gradients = (torch.autograd.grad(each, inputs, weights, True, materialize_grads=True) for each in (found, expected))
    torch.testing.assert_close(*gradients)
