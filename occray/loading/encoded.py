"""A batch of encoded faces, in the forms that DALI takes fastest. Face i is content[starts[i] : ends[i]]."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from nvidia.dali.tensors import TensorListCPU

# libjpeg-turbo leaves its fast path this many bytes before its input ends, which is most of a 112 px face.
LOOKAHEAD = 3072
WIDEST_ROW = 2**14  # beyond this, copying the rows costs more than it saves

type Encoded = list[np.ndarray] | TensorListCPU | np.ndarray


def exact(content: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> TensorListCPU:
    views = [content[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    return TensorListCPU(views, contiguous=False)  # given a plain list, DALI would inspect each face in Python


def overlong(content: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Encoded:
    """For the CPU's decoders, which stop at an image's end: each face runs on into the bytes after it."""
    width = (ends - starts).max() + LOOKAHEAD
    if width > WIDEST_ROW or starts.max() + width > len(content):
        return exact(content, starts, ends + LOOKAHEAD)
    return sliding_window_view(content, width)[starts]
