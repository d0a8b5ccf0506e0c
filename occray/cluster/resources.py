"""How many workers a run gets and what each holds, checked before Ray would wait for them for ever."""

import time
from dataclasses import dataclass, replace
from typing import Self

import ray
from ray._private.state import state as cluster_state
from ray.util import placement_group, placement_group_table, remove_placement_group
from ray.util.placement_group import PlacementGroup

from occray.cluster.session import is_private
from occray.errors import OccrayError
from occray.settings import TrainSettings

LEAST_CPUS = 0.5
MOST_CPUS_PER_GPU = 8
SECONDS_TO_COME_FREE, SECONDS_TO_LAUNCH = 60.0, 3600.0
_SECONDS_TO_SETTLE = 2.0  # Ray's books lag a little behind
_MOST_LAUNCHABLE = 1024  # of one type; the autoscaler may have no limit

Nodes = list[dict[str, float]]  # each one's resources


@dataclass(frozen=True)
class Allocation:
    workers: int
    cpus: float  # of each worker
    gpu: bool
    most: int = 0  # workers that an elastic run may grow to

    @property
    def bundle(self) -> dict[str, float]:
        return {"CPU": self.cpus} | ({"GPU": 1} if self.gpu else {})

    @property
    def threads(self) -> int:
        return max(1, int(self.cpus))

    def __str__(self) -> str:
        each = f"{self.cpus:g} CPU{'s' * (self.cpus != 1)}{' and a GPU' * self.gpu}"
        return f"1 worker with {each}" if self.workers == 1 else f"{self.workers} workers with {each} each"


class SpareWorkers:
    """Asks for the workers that an elastic run lacks. An autoscaler sees the request, and launches nodes."""

    def __init__(self, allocation: Allocation) -> None:
        self._allocation, self._groups = allocation, list[PlacementGroup]()
        self.found = 0  # at the last look

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for group in self._groups:
            remove_placement_group(group)

    def ready(self) -> int:
        lacking = range(self._allocation.workers, self._allocation.most)
        self._groups = self._groups or [placement_group([self._allocation.bundle]) for _ in lacking]
        self.found = sum(placement_group_table(group)["state"] == "CREATED" for group in self._groups)
        return self.found

    def wait(self, expected: int) -> int:
        """The `expected` ones get longer, while living nodes could hold them: stopped workers are slow to leave."""
        start = time.monotonic()
        while self.ready() < len(self._groups):
            possible = room(alive_nodes(), self._allocation.bundle) - self._allocation.workers
            patience = SECONDS_TO_COME_FREE if self.found < min(expected, possible) else _SECONDS_TO_SETTLE
            if time.monotonic() - start > patience:
                break
            time.sleep(0.1)
        return self.found


def allocate(train: TrainSettings) -> Allocation:
    allocation = plan_allocation(train, alive_nodes(), _busy_cpus(train), launchable_nodes())
    if train.batch_size < 2 * (workers := max(allocation.workers, allocation.most)):
        raise OccrayError(
            f"a batch of {train.batch_size} leaves one of {workers} workers fewer than two faces; "
            "raise --train.batch_size or lower --train.workers."
        )
    return reallocate(allocation, train)


def share_out(train: TrainSettings, concurrent: int | None, trials: int) -> tuple[TrainSettings, int]:
    """Each trial's settings, and how many run at once: by default as many as have a core and any GPU a worker."""
    train = replace(train, workers=train.workers or 1)
    workers = train.workers[1] if isinstance(train.workers, tuple) else train.workers or 1
    nodes, launchable = alive_nodes(), launchable_nodes()
    one = plan_allocation(replace(train, cpus_per_worker=train.cpus_per_worker or 1), nodes, 0, launchable)
    fitting = max(room(nodes, one.bundle), room(launchable, one.bundle)) // workers
    concurrent = min(trials, concurrent or max(1, fitting))
    together = plan_allocation(replace(train, workers=concurrent * workers), nodes, _busy_cpus(train), launchable)
    most = max(room(nodes, together.bundle), room(launchable, together.bundle)) // workers
    train = replace(train, cpus_per_worker=together.cpus)
    allocate(train)  # what no trial could get is refused once
    return train, max(1, min(concurrent, most))


def reallocate(allocation: Allocation, train: TrainSettings) -> Allocation:
    """As many such workers as there is room for now, expecting as many as `allocation` has.

    Their threads stay, since those shape the rounding.
    """
    least = replace(allocation, workers=train.workers[0]) if isinstance(train.workers, tuple) else allocation
    remedy = "change --train.workers, --train.cpus_per_worker or --train.device"
    if not is_private():
        remedy += ", or raise --train.resource_timeout"
    return require(least, remedy, train.resource_timeout, allocation.workers - least.workers)


def require(allocation: Allocation, remedy: str, timeout: float | None = None, expected_spare: int = 0) -> Allocation:
    """A given cluster may grow or come free, so it gets `timeout` seconds to do so."""
    fits_now = room(alive_nodes(), allocation.bundle) >= allocation.workers
    launching = not fits_now and room(alive_nodes() + launchable_nodes(), allocation.bundle) >= allocation.workers
    timeout = timeout or (SECONDS_TO_LAUNCH if launching else SECONDS_TO_COME_FREE)
    if fits_now or not is_private():
        group = placement_group([allocation.bundle] * allocation.workers)
        try:
            if not fits_now:
                print(f"Waiting up to {timeout:,.0f} s for the cluster to have room for {allocation}.")
            if _placed(group, timeout):
                with SpareWorkers(allocation) as spare:
                    return replace(allocation, workers=allocation.workers + spare.wait(expected_spare))
            if not launching and room(alive_nodes(), allocation.bundle) < allocation.workers and fits_now:
                return require(allocation, remedy, None if launchable_nodes() else 1)  # Ray had not yet seen a node die
        finally:
            remove_placement_group(group)
    total, free = ray.cluster_resources(), ray.available_resources()
    has = " and ".join(f"{free.get(kind, 0):g} of {total.get(kind, 0):g} {kind}s" for kind in ("CPU", "GPU"))
    raise OccrayError(f"this needs {allocation}, but Ray has {has} free; {remedy}.")


def plan_allocation(
    train: TrainSettings, nodes: Nodes, busy_cpus: float = 0, launchable: Nodes | None = None
) -> Allocation:
    possible = nodes + (launchable or [])
    gpu = train.device == "cuda" or (train.device == "auto" and any(node.get("GPU") for node in possible))
    # With no GPU up yet, those of the first node that the autoscaler would launch.
    gpus = sum(node.get("GPU", 0) for node in nodes) or next((node["GPU"] for node in possible if node.get("GPU")), 1)
    least, most = train.workers if isinstance(train.workers, tuple) else (train.workers or (int(gpus) if gpu else 1), 0)
    smallest = Allocation(least, train.cpus_per_worker or LEAST_CPUS, gpu, most)
    if train.cpus_per_worker:
        return smallest
    whole_core = replace(smallest, cpus=1).bundle
    usable = nodes if room(nodes, whole_core) >= max(least, most) else possible
    workers = max(least, min(most, room(usable, whole_core)))
    free_cpus = sum(node.get("CPU", 0) for node in usable) - busy_cpus
    most_cpus = int(min(free_cpus / workers, MOST_CPUS_PER_GPU if gpu else free_cpus))
    candidates = (replace(smallest, cpus=cpus) for cpus in range(most_cpus, 0, -1))
    return next((candidate for candidate in candidates if room(usable, candidate.bundle) >= workers), smallest)


def alive_nodes() -> Nodes:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def launchable_nodes() -> Nodes:
    """Those that the cluster's autoscaler may have, if it has one."""
    config = cluster_state.get_cluster_config()
    kinds = config.node_group_configs if config else []
    counts = (_MOST_LAUNCHABLE if kind.max_count < 0 else min(kind.max_count, _MOST_LAUNCHABLE) for kind in kinds)
    return [dict(kind.resources) for kind, count in zip(kinds, counts, strict=True) for _ in range(count)]


def room(nodes: Nodes, bundle: dict[str, float]) -> int:
    return sum(int(min(node.get(kind, 0) / amount for kind, amount in bundle.items())) for node in nodes)


def _busy_cpus(train: TrainSettings) -> float:
    """An earlier command that has just died holds some for a moment."""
    deadline = time.monotonic() + (0 if train.cpus_per_worker else _SECONDS_TO_SETTLE)
    while (busy := ray.cluster_resources().get("CPU", 0) - ray.available_resources().get("CPU", 0)) > 0:
        if time.monotonic() > deadline:
            break
        time.sleep(0.1)
    return busy


def _placed(group: PlacementGroup, timeout: float) -> bool:
    """In short waits, because Ctrl-C cannot cut one off."""
    deadline = time.monotonic() + timeout
    while not group.wait(1):
        if time.monotonic() > deadline:
            return False
    return True
