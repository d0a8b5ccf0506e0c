"""What `occray doctor` checks on a node. Each check says what it found, or raises."""

import io
from importlib.metadata import version
from pathlib import Path
from uuid import uuid4

import numpy as np
import ray.train.torch
import torch
from torch import distributed

from occray.data.drawn_faces import SIZE, draw_face
from occray.data.store import MANIFEST
from occray.errors import OccrayError
from occray.loading.graph import FaceGraph
from occray.objectives.base import Batch
from occray.recipes import recipe_settings
from occray.storage.cache import cache_root, check_room
from occray.storage.disk import OnDisk
from occray.storage.location import Location

CPU = torch.device("cpu")
DECODERS_MAY_DIFFER = 2.0  # mean grey levels: nvJPEG and libjpeg round, and upsample colour, differently
_PACKAGES = ("occray", "torch", "nvidia-dali-cuda120")


def versions() -> str:
    return ", ".join(f"{package} {version(package)}" for package in _PACKAGES)


def check_versions(drivers: str) -> str:
    if versions() != drivers:
        raise OccrayError(f"it has {versions()}, but the first node has {drivers}; install the same on all.")
    return drivers


def check_driver(gpus: int) -> str:
    file = Path("/sys/module/nvidia/version")
    if not gpus:
        return "none is needed"
    if not torch.cuda.is_available():
        raise OccrayError(f"PyTorch, built for CUDA {torch.version.cuda}, finds no usable driver; upgrade the driver.")
    return f"{file.read_text().strip() if file.is_file() else 'found'}, for PyTorch's CUDA {torch.version.cuda}"


def check_gpus(gpus: int) -> str:
    for index in range(gpus):
        ones = torch.ones(1, 8, 8, 8, device=torch.device("cuda", index))
        if torch.conv2d(ones, ones).item() != ones.numel():
            raise OccrayError(f"GPU {index} gets a convolution wrong; replace the node.")
    return f"{gpus} × {torch.cuda.get_device_name()}" if gpus else "none, so it can train only on its CPUs"


def check_dali(gpus: int) -> str:
    expected = _sample_batch(CPU)
    if not gpus:
        return f"decodes and occludes {len(expected.labels)} faces on the CPU"
    found = _sample_batch(torch.device("cuda", 0)).to(CPU)
    torch.cuda.synchronize()
    pairs = zip(expected, found, strict=True)
    gap = max((a.float() - b).abs().mean().item() for a, b in pairs if a is not None and b is not None)
    if gap > DECODERS_MAY_DIFFER:
        raise OccrayError(f"the GPU's batch is {gap:.1f} grey levels from the CPU's; add --loader.on_cpu true.")
    return f"the GPU's batch is the CPU's, within {gap:.2f} grey levels"


def check_store(store: Location) -> str:
    if not (store / MANIFEST).is_file():
        raise OccrayError(f"it sees no store at {store}; put it in S3 or on a mount that all nodes share.")
    if isinstance(store, OnDisk) and not store.is_on_network():
        return f"reads {store} in place"
    size = sum(file.size for file in store.files().values())
    cache_root().mkdir(parents=True, exist_ok=True)
    check_room(size, store)
    return f"has room for its {size / 1e9:,.1f} GB in {cache_root()}"


def check_output(marker: Location) -> str:
    """The driver has written `marker`."""
    if not marker.is_file():
        raise OccrayError(f"it does not see {marker.parent}; put it in S3 or on a mount that all nodes share.")
    probe = marker.parent / f"{marker.name}-{uuid4().hex}"
    probe.write(b"")
    probe.delete()
    return f"reads and writes {marker.parent}"


def check_collectives() -> None:
    """On each worker of a group."""
    workers = distributed.get_world_size()
    total = torch.full((2**20,), float(distributed.get_rank() + 1), device=ray.train.torch.get_device())
    distributed.all_reduce(total)
    if (total != workers * (workers + 1) / 2).any():
        raise OccrayError("an all-reduce gives a wrong sum; check the network between the nodes.")


def _sample_batch(device: torch.device) -> Batch:
    encoded = [io.BytesIO() for _ in range(16)]
    for person, file in enumerate(encoded):
        draw_face(person, 1).save(file, "JPEG", quality=90)
    graph = FaceGraph(recipe_settings("bfl", "paper"), SIZE)
    uniform = np.random.default_rng(0).random((len(encoded), graph.draws_per_face), np.float32)
    faces = [np.frombuffer(file.getvalue(), np.uint8) for file in encoded]
    (batch,) = graph.batches(iter([graph.inputs(faces, uniform, labels=np.arange(len(faces)))]), device, threads=1)
    return batch
