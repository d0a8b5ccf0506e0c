"""How many workers a run gets and what each holds, checked before Ray would wait for them for ever."""

from dataclasses import dataclass

import ray
from ray.util import placement_group, remove_placement_group

from occray.cluster.session import is_private
from occray.errors import OccrayError
from occray.settings import TrainSettings

LEAST_CPUS = 0.5
MOST_CPUS_PER_GPU = 8


@dataclass(frozen=True)
class Allocation:
    workers: int
    cpus: float  # of each worker
    gpu: bool

    @property
    def bundle(self) -> dict[str, float]:
        return {"CPU": self.cpus} | ({"GPU": 1} if self.gpu else {})

    @property
    def threads(self) -> int:
        return max(1, int(self.cpus))

    def __str__(self) -> str:
        each = f"{self.cpus:g} CPU{'s' * (self.cpus != 1)}{' and a GPU' * self.gpu}"
        return f"1 worker with {each}" if self.workers == 1 else f"{self.workers} workers with {each} each"


def allocate(train: TrainSettings) -> Allocation:
    allocation = plan_allocation(train, _nodes(), free_cpus=ray.available_resources().get("CPU", 0))
    if train.batch_size < 2 * allocation.workers:
        raise OccrayError(
            f"a batch of {train.batch_size} leaves one of {allocation.workers} workers fewer than two faces; "
            "raise --train.batch_size or lower --train.workers."
        )
    remedy = "change --train.workers, --train.cpus_per_worker or --train.device"
    require(
        allocation, remedy if is_private() else f"{remedy}, or raise --train.resource_timeout", train.resource_timeout
    )
    return allocation


def require(allocation: Allocation, remedy: str, timeout: float = TrainSettings.resource_timeout) -> None:
    """A given cluster may grow or come free, so it gets `timeout` seconds to do so."""
    hopeless = is_private() and _room(_nodes(), allocation.bundle) < allocation.workers
    if hopeless or not _placed(allocation, timeout):
        total, free = ray.cluster_resources(), ray.available_resources()
        has = " and ".join(f"{free.get(kind, 0):g} of {total.get(kind, 0):g} {kind}s" for kind in ("CPU", "GPU"))
        raise OccrayError(f"this needs {allocation}, but Ray has {has} free; {remedy}.")


def plan_allocation(train: TrainSettings, nodes: list[dict[str, float]], free_cpus: float) -> Allocation:
    gpus = int(sum(node.get("GPU", 0) for node in nodes))
    gpu = train.device == "cuda" or (train.device == "auto" and gpus > 0)
    workers = train.workers or (max(1, gpus) if gpu else 1)
    if train.cpus_per_worker:
        return Allocation(workers, train.cpus_per_worker, gpu)
    most = int(min(free_cpus / workers, MOST_CPUS_PER_GPU if gpu else free_cpus))
    candidates = (Allocation(workers, cpus, gpu) for cpus in range(most, 0, -1))
    return next((c for c in candidates if _room(nodes, c.bundle) >= workers), Allocation(workers, LEAST_CPUS, gpu))


def _nodes() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _room(nodes: list[dict[str, float]], bundle: dict[str, float]) -> int:
    return sum(int(min(node.get(kind, 0) / amount for kind, amount in bundle.items())) for node in nodes)


def _placed(allocation: Allocation, timeout: float) -> bool:
    group = placement_group([allocation.bundle] * allocation.workers)
    try:
        return group.wait(timeout)
    finally:
        remove_placement_group(group)
