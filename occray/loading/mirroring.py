"""Mirroring a finished batch in place. On a CPU, DALI's operator copies every face, and costs twice as much."""

from itertools import compress

import cv2
import numpy as np
import torch
from torch import Tensor

from occray.loading.copying import tensor_on


def mirror(views: list[Tensor], flips: np.ndarray) -> None:
    """Each view is (n, size, size, 3) uint8, and `flips` is (n,)."""
    for faces in views:
        if faces.is_cuda:
            chosen = tensor_on(faces.device, flips.astype(bool)).view(-1, 1, 1, 1)
            torch.where(chosen, faces.flip(2), faces, out=faces)
        else:
            for face in compress(faces.numpy(), flips.tolist()):
                cv2.flip(face, 1, dst=face)
