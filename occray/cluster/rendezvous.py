"""PyTorch's TCP store listens on every interface, so workers on one machine meet through a file."""

import os
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import ray
from ray.train.torch import TorchConfig
from ray.train.torch.config import _set_torch_distributed_env_vars, _setup_torch_process_group, _TorchBackend


class _LoopbackBackend(_TorchBackend):
    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        if len(set(worker_group.execute(lambda: ray.get_runtime_context().get_node_id()))) > 1:
            return super().on_start(worker_group, backend_config)
        worker_group.execute(_set_torch_distributed_env_vars)
        if len(worker_group) > 1:
            worker_group.execute(_meet, backend_config.backend, f"rendezvous-{uuid4().hex}", backend_config.timeout_s)


@dataclass
class LoopbackTorchConfig(TorchConfig):
    @property
    def backend_cls(self) -> type[_TorchBackend]:
        return _LoopbackBackend


def _meet(backend: str, name: str, timeout: int) -> None:
    for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
        os.environ.setdefault(variable, "lo")
    file = f"{ray.get_runtime_context().worker.node.get_session_dir_path()}/{name}"
    _setup_torch_process_group(
        backend, int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]), f"file://{file}", timeout
    )
