"""What makes a step fast on the hardware at hand, and roughly how long a run takes on it."""

import ctypes
from dataclasses import dataclass

import torch
from torch.utils.flop_counter import FlopCounterMode

from occray.models.networks import build_network, network_kind
from occray.settings import Settings

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
COMPILING_PAYS_AFTER = 180  # seconds: it costs about a minute and saves about a third

# Rough eager rates, in FLOP/s: enough to tell minutes from hours and days.
_GPU_RATE = 3e13
_CORE_RATES = {torch.float32: 7e10, torch.bfloat16: 2e11, torch.float16: 2e10}
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # glibc's malloc.h


@dataclass(frozen=True)
class Hardware:
    """What one worker has."""

    device: torch.device
    threads: int

    def dtype(self, precision: str) -> torch.dtype:
        if precision != "auto":
            return DTYPES[precision]
        if self.device.type == "cuda":
            return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
        return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32  # emulated bf16 is slower

    def seconds_for(self, faces: int, settings: Settings) -> float:
        on_gpu = self.device.type == "cuda"
        rate = _GPU_RATE if on_gpu else self.threads * _CORE_RATES[self.dtype(settings.train.precision)]
        return faces * flops_per_face(settings) / rate

    def tune_process(self) -> None:
        torch.set_num_threads(self.threads)
        if self.device.type == "cuda":
            torch.backends.cudnn.benchmark = True
            torch.set_float32_matmul_precision("high")
        else:
            keep_freed_memory()


def keep_freed_memory() -> None:
    """By default each large array is a fresh mmap, and their page faults take a sixth of a step on a CPU."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)


def flops_per_face(settings: Settings) -> float:
    """Of the network, forward and backward."""
    size = settings.model.image_size
    network = build_network(settings.model, network_kind(settings)).eval()
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 3, size, size))
    return 3 * settings.images_per_face * counter.get_total_flops()
