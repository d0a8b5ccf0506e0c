"""A step of the classifier alone: Partial FC beside the dense head."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from torch import nn

from occray.bench.steps import tuned_step, whole_machine
from occray.bench.turns import check_seconds, take_turns
from occray.errors import OccrayError
from occray.models.backbones import register_backbone
from occray.recipes import recipe_settings
from occray.settings import HeadSettings, ModelSettings

BATCH_SIZE = 128


def bench_head(identities: int = 2_000_000, sample_rate: float = 0.1, seconds: float = 20.0) -> dict[str, dict]:
    """Give the `seconds_per_step` of "dense" and "partial fc": ArcFace, 512-d and SGD, with next to no network.

    The dense head takes about 9 GB for each million identities, so one runs after the other.
    """
    check_seconds(seconds)
    if identities < 2 or not 0 < sample_rate <= 1:
        raise OccrayError("give two or more identities, and a sample rate above 0 and at most 1.")
    results = {}
    for name, rate in {"dense": None, "partial fc": sample_rate}.items():
        timed = take_turns({name: partial(_head_step, identities, rate)}, seconds)[name]
        results[name] = {"seconds_per_step": 1 / timed["steps_per_second"]}
    return results


def _head_step(identities: int, sample_rate: float | None) -> Callable[[], object]:
    register_backbone("pixel")(lambda model: nn.Sequential(nn.Flatten(), nn.Linear(3, model.embedding_size)))
    preset = recipe_settings("baseline", "arcface")
    settings = replace(
        preset,
        model=ModelSettings("pixel", image_size=1, embedding_size=512),
        head=HeadSettings("arcface", sample_rate=sample_rate),
        train=replace(preset.train, batch_size=BATCH_SIZE),
    )
    return tuned_step(settings, identities, whole_machine(), compiled=False)
