"""A backbone as a function from pixels to embeddings, for evaluation."""

import numpy as np
import torch
from torch import nn

from occray.models.backbones import normalise


@torch.no_grad()
def embed(backbone: nn.Module, faces: np.ndarray) -> np.ndarray:
    """(n, size, size, 3) uint8 RGB to (n, embedding) float32, leaving the backbone in the mode it had."""
    was_training = backbone.training
    device = next(backbone.parameters()).device
    embeddings = backbone.eval()(normalise(torch.from_numpy(faces).to(device)))
    backbone.train(was_training)
    return embeddings.float().cpu().numpy()
