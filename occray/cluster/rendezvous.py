"""How Ray Train's workers form a PyTorch process group.

Ray's own backend listens on every interface, even on one machine, and makes its controller import PyTorch.
"""

import gc
import os
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import ray
from ray.train._internal.utils import get_address_and_port
from ray.train.backend import Backend, BackendConfig


class _ProcessGroup(Backend):
    share_cuda_visible_devices = True  # NCCL needs to see a node's other GPUs

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        if len(set(worker_group.execute(lambda: ray.get_runtime_context().get_node_id()))) > 1:
            host, port = worker_group.execute_single(0, get_address_and_port)
            worker_group.execute(_join, f"tcp://[{host}]:{port}" if ":" in host else f"tcp://{host}:{port}")
        else:
            session = worker_group.execute_single(0, _session_folder)
            worker_group.execute(_join, f"file://{session}/rendezvous-{uuid4().hex}")


@dataclass
class ProcessGroupConfig(BackendConfig):
    @property
    def backend_cls(self) -> type[Backend]:
        return _ProcessGroup


def _session_folder() -> str:
    return ray.get_runtime_context().worker.node.get_session_dir_path()


def _join(meeting_place: str) -> None:
    gc.set_threshold(100_000)  # or collecting takes a fifth of the time of the imports
    import torch
    from ray.train.torch import get_device

    context, device = ray.train.get_context(), get_device()
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if meeting_place.startswith("file:"):
        for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
            os.environ.setdefault(variable, "lo")
    if (workers := context.get_world_size()) > 1:
        backend = "nccl" if device.type == "cuda" else "gloo"
        torch.distributed.init_process_group(backend, meeting_place, world_size=workers, rank=context.get_world_rank())
