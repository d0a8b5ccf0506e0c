"""A run folder or an ONNX file, opened as a function from faces to embeddings."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from occray.errors import OccrayError


@dataclass(frozen=True)
class Embedder:
    image_size: int
    embed: Callable[[np.ndarray], np.ndarray]  # (n, size, size, 3) uint8 RGB -> (n, embedding)


def open_model(path: Path) -> Embedder:
    if not path.exists():
        raise OccrayError(f"{path} does not exist; give a run folder or an ONNX file.")
    return open_run(path) if path.is_dir() or path.suffix == ".safetensors" else open_onnx(path)


def open_run(path: Path) -> Embedder:
    import torch  # an ONNX model need not wait for it

    from occray.models.embedding import embed
    from occray.models.saved import load_model

    backbone, settings = load_model(path)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    backbone.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return Embedder(settings.image_size, partial(embed, backbone))


def open_onnx(path: Path) -> Embedder:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(3)
    try:
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise OccrayError(f"{path} is not a usable ONNX model: {str(error).splitlines()[0]}") from None

    match [(given.type, *given.shape) for given in session.get_inputs()]:
        case [("tensor(float)", str() | None, 3, int(height), int(width))] if height == width:
            name = session.get_inputs()[0].name
        case inputs:
            raise OccrayError(f"{path} takes {inputs}; export it with one float input of N×3×S×S, for any N.")

    def embed(faces: np.ndarray) -> np.ndarray:
        images = faces.transpose(0, 3, 1, 2).astype(np.float32, order="C") / 127.5 - 1
        return session.run(None, {name: images})[0].reshape(len(faces), -1)

    return Embedder(height, embed)
