"""A run folder or an ONNX file, opened as a function from faces to embeddings."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from occray.errors import OccrayError
from occray.evaluation.calibration import Calibration
from occray.evaluation.views import EmbedPixels
from occray.inference.threads import lanes
from occray.models.conventions import FORMAT_VERSION, PREPROCESSING
from occray.storage import local_copy


@dataclass(frozen=True)
class Embedder:
    """It can be pickled, weights and all, so that Ray's workers need not see the model's file."""

    image_size: int
    embed: EmbedPixels
    calibration: Calibration | None = None
    attention: Callable[[np.ndarray], np.ndarray] | None = None  # faces to (n, 2, size, size), for OREO's networks
    lane_threads: Callable[[], AbstractContextManager] = nullcontext

    def side_by_side[Task, Result](self, work: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """As `map`, on all cores, for work that decodes faces and embeds them."""
        # Decoding silences warnings for a moment, and threads that do so at once can leave them silenced.
        with self.lane_threads(), warnings.catch_warnings(), ThreadPoolExecutor(lanes()) as pool:
            yield from pool.map(work, tasks)


def open_model(model: str | Path) -> Embedder:
    path = local_copy(model)
    if not path.exists():
        raise OccrayError(f"{path} does not exist; give a run folder or an ONNX file.")
    if path.is_dir() or path.suffix == ".safetensors":
        return _open_run(path)
    from occray.inference.onnx_model import OnnxModel

    network = OnnxModel(path)
    return Embedder(network.image_size, network, _calibration(path, network.description))


def _open_run(path: Path) -> Embedder:
    from occray.inference.torch_model import TorchModel, threads_of_a_lane  # an ONNX model need not wait for PyTorch
    from occray.models.attention import AttentionNetwork
    from occray.models.embedding import attention_maps
    from occray.models.saved import load_described_model

    network, settings, description = load_described_model(path)
    attention = partial(attention_maps, network) if isinstance(network, AttentionNetwork) else None
    calibration = _calibration(path, description)
    return Embedder(settings.image_size, TorchModel(network), calibration, attention, threads_of_a_lane)


def _calibration(path: Path, description: dict[str, Any]) -> Calibration | None:
    known = {"format_version": FORMAT_VERSION, "preprocessing": PREPROCESSING}
    if differing := [key for key, value in known.items() if description.get(key, value) != value]:
        raise OccrayError(f"{path} has a {differing[0]} that this occray does not know; upgrade occray to use it.")
    if not description.get("calibration"):
        return None
    try:
        calibration = Calibration(**description["calibration"])
        calibration.threshold()
    except (TypeError, ValueError, IndexError):
        raise OccrayError(f"the thresholds in {path} are damaged; restore it.") from None
    return calibration
