"""model.safetensors: a network's weights, with all that is needed to rebuild and feed it."""

import json
from dataclasses import asdict
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from occray.atomic import published
from occray.errors import OccrayError
from occray.models.conventions import FORMAT_VERSION, PREPROCESSING
from occray.models.networks import Kind, build_network
from occray.settings import ModelSettings

MODEL_FILE = "model.safetensors"
TRAINING_ONLY = "training/"  # a checkpoint is a model with more tensors, whose names begin with this


def save_model(
    run: Path,
    weights: dict[str, Tensor],
    settings: ModelSettings,
    kind: Kind = "plain",
    calibration: dict | None = None,
) -> None:
    use = {"preprocessing": PREPROCESSING, "calibration": calibration}
    save_tensors(run / MODEL_FILE, weights, {"model": asdict(settings), "kind": kind, **use})


def load_model(run: Path, predictor: bool = False) -> tuple[nn.Module, ModelSettings]:
    """The face model of a run folder, or its attribute predictor, on the CPU and in evaluation mode."""
    return load_described_model(run, predictor)[:2]


def load_described_model(run: Path, predictor: bool = False) -> tuple[nn.Module, ModelSettings, dict]:
    file = run / MODEL_FILE if run.is_dir() else run
    if not file.is_file():
        raise OccrayError(f"{file} does not exist; give a run folder whose training has finished.")
    weights, description = load_tensors(file)
    try:
        settings, kind = ModelSettings(**description["model"]), description["kind"]
        network = build_network(settings, kind)
        network.load_state_dict(network_weights(weights))
    except (KeyError, TypeError, RuntimeError):
        raise OccrayError(f"{file} does not hold a whole model; give a run folder.") from None
    if predictor and kind != "attributes":
        raise OccrayError(f"{run} is not an attribute predictor; train one with `occray train --recipe attributes`.")
    if kind == "attributes" and not predictor:
        raise OccrayError(f"{run} is an attribute predictor, which serves `occray label`; give a face model.")
    return network.eval(), settings, description


def network_weights(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor for name, tensor in tensors.items() if not name.startswith(TRAINING_ONLY)}


def save_tensors(file: Path, tensors: dict[str, Tensor], description: dict) -> None:
    metadata = {"occray": json.dumps({"format_version": FORMAT_VERSION, **description})}
    with published(file) as draft:
        draft.write_bytes(save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, metadata))


def load_tensors(file: Path) -> tuple[dict[str, Tensor], dict]:
    try:
        with safe_open(file, "pt") as opened:
            description = json.loads(opened.metadata()["occray"])
            if description["format_version"] > FORMAT_VERSION:
                raise OccrayError(f"{file} has format {description['format_version']}; upgrade occray to read it.")
            return opened.get_tensors(), description
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise OccrayError(f"{file} is damaged or was not written by occray; restore or remove it.") from None
