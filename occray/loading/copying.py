"""From the host to a GPU, without waiting for it."""

from collections.abc import Iterator

import numpy as np
import torch

from occray.objectives.base import Batch


def tensor_on(device: torch.device, values: np.ndarray) -> torch.Tensor:
    tensor = torch.tensor(values)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def copied_to(gpu: torch.device, batches: Iterator[Batch]) -> Iterator[Batch]:
    """The host runs ahead of the GPU, so a copy on a stream of its own overlaps the step before."""
    copying, computing = torch.cuda.Stream(gpu), torch.cuda.current_stream(gpu)
    for batch in batches:
        with torch.cuda.stream(copying):
            copy = Batch._make(each if each is None else each.pin_memory() for each in batch).to(gpu)
        computing.wait_stream(copying)
        for each in copy:
            if each is not None:
                each.record_stream(computing)
        yield copy
