"""A run's model as ONNX, in InsightFace's convention."""

import json
import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import nn

from occray.atomic import published
from occray.errors import OccrayError
from occray.inference.embedder import open_model
from occray.models.embedding import embed
from occray.models.saved import load_described_model
from occray.storage import local_copy
from occray.storage.paths import output_path

DESCRIBED = ("format_version", "preprocessing", "calibration")
CHECKED_BATCH_SIZES = (1, 5)
TOLERANCE = 1e-3  # of an embedding's length


def export(run: str | Path, file: str | Path) -> float:
    """Write the model of the folder `run` to `file`, but only if ONNX Runtime agrees with PyTorch.

    The model takes N×3×H×W RGB scaled as (x/255 − 0.5)/0.5, and gives one embedding a row. The run's
    thresholds and preprocessing go into its metadata.
    Returns the largest difference found, relative to an embedding's length.
    """
    file = output_path(file)
    if file.suffix.lower() != ".onnx" or file.is_dir():
        raise OccrayError(f"{file} is not the name of an ONNX file; give one that ends in .onnx.")
    backbone, settings, description = load_described_model(local_copy(run))
    with published(file) as draft:
        _write_onnx(backbone, settings.image_size, description, draft)
        difference = _largest_difference(backbone, draft)
        if not difference <= TOLERANCE:
            raise OccrayError(f"the ONNX model differs from PyTorch's by {difference:.1e}, so it was not written.")
    return difference


def _write_onnx(backbone: nn.Module, size: int, description: dict, file: Path) -> None:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            backbone,
            (torch.zeros(2, 3, size, size),),
            input_names=["faces"],
            output_names=["embeddings"],
            dynamic_shapes=({0: "N"},),
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with paths of the exporting machine
    program.model.metadata_props["occray"] = json.dumps(
        {key: description[key] for key in DESCRIBED if key in description}
    )
    program.save(file, external_data=False)


def _largest_difference(backbone: nn.Module, file: Path) -> float:
    exported, rng, differences = open_model(file), np.random.default_rng(0), []
    for count in CHECKED_BATCH_SIZES:
        faces = rng.integers(256, size=(count, exported.image_size, exported.image_size, 3), dtype=np.uint8)
        expected = embed(backbone, faces)
        differences += list(np.linalg.norm(exported.embed(faces) - expected, axis=1) / np.linalg.norm(expected, axis=1))
    return float(np.max(differences))
