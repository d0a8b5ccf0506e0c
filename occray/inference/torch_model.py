"""A run's network, for inference only."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from occray.inference.threads import threads_a_lane
from occray.models.embedding import embed

_moving = threading.Lock()


class TorchModel:
    def __init__(self, network: nn.Module) -> None:
        self._network, self._placed = network, False
        for chain in [module for module in network.modules() if type(module) is nn.Sequential]:
            for place, (conv, norm) in enumerate(pairwise(list(chain))):
                if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d and norm.track_running_stats:
                    chain[place], chain[place + 1] = nn.utils.fuse_conv_bn_eval(conv, norm), nn.Identity()

    def __call__(self, faces: np.ndarray) -> np.ndarray:
        with _moving:
            if not self._placed:  # only now, because a worker may have a GPU although the driver has none
                device = "cuda" if torch.cuda.is_available() else "cpu"
                self._network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
                self._placed = True
        return embed(self._network, faces)

    def __getstate__(self) -> dict[str, object]:
        self._placed = False
        return {"_network": self._network.cpu(), "_placed": False}


@contextmanager
def threads_of_a_lane() -> Iterator[None]:
    earlier = torch.get_num_threads()
    torch.set_num_threads(threads_a_lane())
    try:
        yield
    finally:
        torch.set_num_threads(earlier)
