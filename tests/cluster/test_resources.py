from contextlib import contextmanager
from dataclasses import replace
from threading import Timer

import pytest
import ray
from ray.util import placement_group, remove_placement_group

from occray.cluster.resources import Allocation, SpareWorkers, allocate, plan_allocation, reallocate
from occray.errors import OccrayError
from occray.settings import TrainSettings

GPU_CLUSTER = [{"CPU": 4}, {"CPU": 16, "GPU": 4}, {"CPU": 16, "GPU": 4}]


@pytest.mark.parametrize(
    ("train", "nodes", "expected"),
    [
        (TrainSettings(), [{"CPU": 2}], Allocation(1, 2, gpu=False)),
        (TrainSettings(workers=2), [{"CPU": 2}], Allocation(2, 1, gpu=False)),
        (TrainSettings(workers=3), [{"CPU": 2}], Allocation(3, 0.5, gpu=False)),
        (TrainSettings(), GPU_CLUSTER, Allocation(8, 4, gpu=True)),
        (TrainSettings(workers=1), GPU_CLUSTER, Allocation(1, 8, gpu=True)),
        (TrainSettings(device="cpu"), GPU_CLUSTER, Allocation(1, 16, gpu=False)),
    ],
)
def test_workers_fit_the_nodes(train, nodes, expected):
    assert plan_allocation(train, nodes) == expected


def test_an_empty_cluster_is_planned_from_what_its_autoscaler_may_launch():
    head, launchable = [{"CPU": 0}], [{"CPU": 48, "GPU": 4}] * 3
    assert plan_allocation(TrainSettings(), head, 0, launchable) == Allocation(4, 8, gpu=True)
    assert plan_allocation(TrainSettings(workers=(2, 12)), head, 0, launchable) == Allocation(2, 8, True, most=12)


@pytest.mark.usefixtures("ray_cluster")
@pytest.mark.parametrize(
    ("train", "message"),
    [
        (TrainSettings(workers=5000, batch_size=10_000), "needs 5000 workers"),
        (TrainSettings(workers=64, device="cuda"), "and a GPU each"),
        (TrainSettings(workers=2, batch_size=3), "fewer than two faces"),
    ],
)
def test_what_cannot_be_met_is_an_error(train, message):
    with pytest.raises(OccrayError, match=message):
        allocate(train)


@contextmanager
def all_cpus_held(seconds):
    """As by a stopped group's workers. One CPU comes free at once, and the others late. Yields their number."""
    groups = [placement_group([{"CPU": 1}]) for _ in range(int(ray.cluster_resources()["CPU"]))]
    assert all(group.wait(60) for group in groups)
    timers = [Timer(seconds * bool(number), remove_placement_group, [group]) for number, group in enumerate(groups)]
    for timer in timers:
        timer.start()
    try:
        yield len(groups)
    finally:
        for timer in timers:
            timer.join()


@pytest.mark.usefixtures("ray_cluster")
def test_an_elastic_run_waits_for_the_room_that_it_has_just_left():
    with all_cpus_held(seconds=4) as cpus:
        expected = Allocation(cpus, 1, gpu=False, most=cpus + 1)
        assert reallocate(replace(expected, workers=cpus + 1), TrainSettings(workers=(1, cpus + 1))) == expected


@pytest.mark.usefixtures("ray_cluster")
def test_spare_workers_count_in_whatever_order_ray_places_them():
    with all_cpus_held(seconds=2) as cpus, SpareWorkers(Allocation(0, 1, gpu=False, most=cpus + 20)) as spare:
        assert spare.wait(expected=cpus) == cpus
