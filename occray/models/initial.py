"""Weights to start from. They fit whole or are refused: nothing starts at random in silence."""

import pickle
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from occray.errors import OccrayError
from occray.models.backbones.timm_models import PREFIX, TimmBackbone
from occray.models.networks import build_network, network_kind
from occray.models.saved import MODEL_FILE, network_weights
from occray.settings import ModelSettings, Settings
from occray.storage import local_copy

Weights = dict[str, Tensor]
_INNER = "backbone."  # where the attention network and the predictor keep their backbone


def initial_weights(settings: Settings) -> Weights:
    """A part of the network's state dict: all of it, or all of its backbone, or nothing if none was asked for."""
    kind, path = network_kind(settings), settings.init.weights
    if settings.init.pretrained:
        return _prefixed(_published(settings.model), "" if kind == "plain" else _INNER)
    if not path:
        return {}
    wanted = build_network(settings.model, kind).state_dict()
    weights = _read(local_copy(path))
    if kind != "plain" and not any(name.startswith(_INNER) for name in weights):
        weights = _prefixed(weights, _INNER)
        wanted = {name: tensor for name, tensor in wanted.items() if name.startswith(_INNER)}
    if problems := _misfits(weights, wanted):
        raise OccrayError(
            f"the weights in {path} do not fit {settings.model.backbone} ({problems[0]}; {len(problems)} in all); "
            "set --model.backbone, --model.image_size and --model.embedding_size, and use attention, as they did."
        )
    return weights


def _published(model: ModelSettings) -> Weights:
    if not model.backbone.startswith(PREFIX):
        raise OccrayError(f"only timm backbones have published weights; use --init.weights for {model.backbone}.")
    try:
        return _prefixed(TimmBackbone(model, pretrained=True).net.state_dict(), "net.")
    except Exception as error:  # the hub's client raises many types
        cause = str(error).strip().partition("\n")[0]
        raise OccrayError(f"cannot get the published weights of {model.backbone}: {cause}") from None


def _read(path: Path) -> Weights:
    file = path / MODEL_FILE if path.is_dir() else path
    if not file.is_file():
        raise OccrayError(f"{file} does not exist; give a finished run or a file of weights as --init.weights.")
    try:
        content: Any = load_file(file) if file.suffix == ".safetensors" else torch.load(file, "cpu", weights_only=True)
        content = content.get("state_dict_backbone", content)  # arcface_torch's checkpoints
        return {name.removeprefix("module."): tensor.detach() for name, tensor in network_weights(content).items()}
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, AttributeError, LookupError, ValueError):
        raise OccrayError(f"{file} is damaged, or holds more than named tensors; give a plain state dict.") from None


def _misfits(weights: Weights, wanted: Weights) -> list[str]:
    shapes = [
        f"{name} is {list(weights[name].shape)}, not {list(tensor.shape)}"
        for name, tensor in wanted.items()
        if name in weights and weights[name].shape != tensor.shape
    ]
    missing = [f"{name} is missing" for name in wanted if name not in weights]
    return shapes + missing + [f"{name!r} has no place" for name in weights if name not in wanted]


def _prefixed(weights: Weights, prefix: str) -> Weights:
    return {prefix + name: tensor for name, tensor in weights.items()}
