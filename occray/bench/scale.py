"""The measured cost of each stage, and from those a projection to many GPUs."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import count, cycle
from pathlib import Path
from typing import Any

import torch

from occray.bench.baselines import ENDLESS
from occray.bench.cpu_time import Contestant, costs, counted_ray
from occray.bench.steps import tuned_step, whole_machine
from occray.bench.turns import check_seconds, take_turns
from occray.config import Config, changed_settings, resolve_settings
from occray.data.cache import open_store
from occray.errors import OccrayError
from occray.loading.feed import encoded_batches
from occray.loading.loader import Loader, plan_loader
from occray.models.networks import build_network, network_kind
from occray.settings import Settings
from occray.share import ALONE
from occray.training.hardware import flops_per_face

GPU_COUNTS = (8, 16, 32, 64, 128, 256)
FACES_PER_GPU, GPUS_PER_NODE = 128, 8
ASSUMED_FLOPS = 1e14  # sustained; a third of an A100's peak in bf16
ASSUMED_LINK_GBPS = 800  # between the GPUs of a node
BACKWARD_SHARE = 2 / 3  # of the computing, behind which the all-reduce hides


@dataclass(frozen=True)
class Costs:
    """Of one GPU's step."""

    gpu_seconds: float
    loader_cpu_seconds: float  # with DALI on the CPU
    python_seconds: float  # the part of those that holds the worker's interpreter
    gradient_bytes: float
    bytes_gathered_per_gpu: float  # embeddings for Partial FC and the triplet loss; nothing hides these


def bench_scale(
    data: str | Path,
    recipe: str | None = None,
    preset: str | None = None,
    config: Config = None,
    overrides: Mapping[str, Any] | None = None,
    gpu_rate: float | None = None,
    network_gbps: float = 100.0,
    cores_per_gpu: float = 12.0,
    seconds: float = 5.0,
) -> dict[str, Any]:
    """Give "stages" with their measured costs, the "gpu" rate with its source, and a "projection" for each GPU count.

    One GPU's faces a second are `gpu_rate`, or else measured on a GPU here, or else assumed from the FLOPs.
    """
    check_seconds(seconds)
    if min(network_gbps, cores_per_gpu, 1 if gpu_rate is None else gpu_rate) <= 0:
        raise OccrayError("give a GPU rate, a network speed and cores above 0.")
    settings = resolve_settings(recipe, preset, config, overrides, default_preset="arcface")
    settings = changed_settings(settings, {"train.batch_size": FACES_PER_GPU, "validation.identities": 0})
    loader = plan_loader(settings, open_store(data))
    classes, stages = loader.plan.split.classes, _stage_costs(loader, seconds)
    gpu_rate, source = (gpu_rate, "given") if gpu_rate else _gpu_rate(settings, classes, seconds)

    sharded = bool(settings.head and settings.head.sample_rate)
    weights = sum(each.numel() for each in build_network(settings.model, network_kind(settings)).parameters())
    row_bytes, images = 4 * settings.model.embedding_size, settings.images_per_face
    gathered_rows = FACES_PER_GPU * (sharded * images + bool(settings.oreo and settings.oreo.triplet) / 2)
    step = Costs(
        FACES_PER_GPU / gpu_rate,
        FACES_PER_GPU * sum(stage["cpu_us_per_face"] for stage in stages.values()) / 1e6,
        FACES_PER_GPU * stages["plan"]["cpu_us_per_face"] / 1e6,
        4 * weights + (not sharded) * classes * row_bytes,
        2 * gathered_rows * row_bytes,  # forward and backward
    )
    return {
        "stages": stages,
        "gpu": {"faces_per_second": gpu_rate, "source": source},
        "projection": {gpus: project(step, gpus, network_gbps, cores_per_gpu) for gpus in GPU_COUNTS},
    }


def project(step: Costs, gpus: int, network_gbps: float, cores_per_gpu: float) -> dict[str, Any]:
    """Ring all-reduces at the full speed of their slowest link, with no latency and no stragglers."""
    seconds_per_byte = 2 * (gpus - 1) / gpus * 8e-9 / (network_gbps if gpus > GPUS_PER_NODE else ASSUMED_LINK_GBPS)
    waiting = max(0, step.gradient_bytes * seconds_per_byte - BACKWARD_SHARE * step.gpu_seconds)
    waiting += gpus * step.bytes_gathered_per_gpu * seconds_per_byte
    on_device = step.gpu_seconds + waiting
    bounds = {
        "network" if waiting > step.gpu_seconds / 10 else "GPU": on_device,
        "CPU cores": step.loader_cpu_seconds / cores_per_gpu,
        "Python": step.python_seconds,
    }
    limit = max(bounds, key=bounds.__getitem__)
    return {
        "faces_per_second": gpus * FACES_PER_GPU / bounds[limit],
        "efficiency": step.gpu_seconds / bounds[limit],
        "cores_per_gpu": 1 + step.loader_cpu_seconds / on_device,  # one drives the GPU
        "limit": limit,
    }


def _stage_costs(loader: Loader, seconds: float) -> dict[str, dict[str, float]]:
    graph, plan = loader.graph, loader.plan
    with counted_ray(), closing(encoded_batches(loader.store, plan, ALONE, range(ENDLESS), for_cpu=True)) as feed:
        faces, choice = next(feed)
        planned = (loader.inputs(step, ALONE, faces, choice) for step in count())
        decoded = graph.batches(cycle([next(planned)]), torch.device("cpu"), threads=1)
        stages = {
            "plan": Contestant(planned),
            "Ray Data": Contestant(feed, not_its_own=[]),
            "DALI": Contestant(decoded),
        }
        return costs(stages, FACES_PER_GPU, seconds)


def _gpu_rate(settings: Settings, classes: int, seconds: float) -> tuple[float, str]:
    if not torch.cuda.is_available():
        return ASSUMED_FLOPS / flops_per_face(settings), f"assumed from {ASSUMED_FLOPS / 1e12:.0f} TFLOP/s"
    timed = take_turns({"step": partial(tuned_step, settings, classes, whole_machine())}, seconds)["step"]
    return FACES_PER_GPU * timed["steps_per_second"], f"measured on {torch.cuda.get_device_name()}"
