"""The training step beside arcface_torch's way. It needs only PyTorch and timm."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import torch

from occray.bench.steps import tuned_step, usual_dtype, usual_step, whole_machine
from occray.bench.turns import Step, check_seconds, take_turns
from occray.errors import OccrayError
from occray.objectives import check_objective
from occray.recipes import recipe_settings
from occray.settings import HeadSettings, Settings
from occray.training.hardware import Hardware

CLASSES = 10_575  # CASIA-WebFace's
OREO = "oreo"  # its paper's network
ON_CPU, ON_GPU = ("iresnet18", "lightcnn9", "mobilefacenet", OREO), ("iresnet50", "resnet18")
_OWN_SIZES = {"lightcnn9": (128, 256), "lightcnn29v2": (128, 256), "compact": (56, 256), "mobilefacenet": (112, 128)}


def bench_step(
    networks: Sequence[str] = (), batch_size: int | None = None, seconds: float = 15.0, device: str = "auto"
) -> dict[str, dict[str, dict[str, float]]]:
    """For each network and each way to train it: `faces_per_second`, and the `start_seconds` that include compiling.

    A network is a backbone's name, or "oreo" for all of OREO on ResNeXt-101. A batch is 128 on a GPU and else 32.
    """
    check_seconds(seconds)
    if device == "cuda" and not torch.cuda.is_available():
        raise OccrayError("PyTorch finds no GPU; leave out --device.")
    hardware = whole_machine(device)
    on_gpu = hardware.device.type == "cuda"
    batch_size = (128 if on_gpu else 32) if batch_size is None else batch_size
    if batch_size < 2:
        raise OccrayError(f"the batch has {batch_size} faces; give two or more.")
    cases = {name: _settings(name, batch_size) for name in networks or (ON_GPU if on_gpu else ON_CPU)}
    for settings in cases.values():
        check_objective(settings)
    return {
        name: {
            way: {"faces_per_second": batch_size * timed["steps_per_second"], "start_seconds": timed["start_seconds"]}
            for way, timed in take_turns(_ways(settings, hardware), seconds).items()
        }
        for name, settings in cases.items()
    }


def _settings(network: str, batch_size: int) -> Settings:
    settings = recipe_settings(OREO, "paper") if network == OREO else recipe_settings("baseline", "arcface")
    if network != OREO:
        image_size, embedding_size = _OWN_SIZES.get(network, (112, 512))
        model = replace(settings.model, backbone=network, image_size=image_size, embedding_size=embedding_size)
        settings = replace(settings, model=model, head=HeadSettings("arcface"))
    return replace(settings, train=replace(settings.train, batch_size=batch_size, faces_per_pass=None))


def _ways(settings: Settings, hardware: Hardware) -> dict[str, Callable[[], Step]]:
    usual = partial(usual_step, settings, CLASSES, hardware)
    ways: dict[str, Callable[[], Step]] = {"baseline": partial(usual, usual_dtype(hardware))}
    if hardware.device.type == "cpu":
        ways["baseline in bf16"] = partial(usual, torch.bfloat16)
    ways["occray"] = partial(tuned_step, settings, CLASSES, hardware)
    if settings.oreo:
        ways["occray, backbone alone"] = partial(tuned_step, replace(settings, oreo=None), CLASSES, hardware)
    return ways
