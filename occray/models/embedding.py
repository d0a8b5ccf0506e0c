"""A network as a function of pixels, for evaluation."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from occray.models.attention import AttentionNetwork
from occray.models.backbones import normalise


def embed(network: nn.Module, faces: np.ndarray) -> np.ndarray:
    """(n, size, size, 3) uint8 RGB to (n, outputs) float32."""
    with _evaluating(network, faces) as images:
        return network(images).float().cpu().numpy()


def attention_maps(network: AttentionNetwork, faces: np.ndarray) -> np.ndarray:
    """(n, size, size, 3) uint8 RGB to (n, 2, size, size): A2 and A3, stretched over the face."""
    with _evaluating(network, faces) as images:
        attended = network.attend(images)
        maps = [nn.functional.interpolate(a.float(), images.shape[2:], mode="bilinear") for a in attended[2:]]
        return torch.cat(maps, dim=1).cpu().numpy()


@contextmanager
def _evaluating(network: nn.Module, faces: np.ndarray) -> Iterator[Tensor]:
    was_training = network.training
    network.eval()
    with torch.no_grad():
        yield normalise(torch.from_numpy(faces).to(next(network.parameters()).device))
    network.train(was_training)
