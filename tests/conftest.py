import os

import pytest
import torch
from hypothesis import settings

from occray.data.drawn_faces import draw_pairs, draw_people
from occray.models.backbones import build_backbone
from occray.models.saved import save_model
from occray.tracking import OFFLINE
from tests.helpers import store_without_ray, tiny

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# The tests never use the developer's own cluster or tracking server.
for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"):
    os.environ.pop(name, None)
os.environ.update(OFFLINE, RAY_ENABLE_AUTO_CONNECT="0", AWS_EC2_METADATA_DISABLED="true")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no GPU")


@pytest.fixture(scope="session")
def people(tmp_path_factory):
    """40 drawn people with 8 faces each, and a pair list beside them."""
    folder = tmp_path_factory.mktemp("drawn") / "people"
    draw_people(folder, range(40), faces_each=8)
    draw_pairs(folder.with_name("pairs.txt"), range(40), faces_each=8, pairs_per_fold=5)
    return folder


@pytest.fixture(scope="session")
def store(people, tmp_path_factory):
    return store_without_ray(people, tmp_path_factory.mktemp("stores") / "people")


@pytest.fixture(scope="session")
def untrained_run(tmp_path_factory):
    run, model = tmp_path_factory.mktemp("untrained"), tiny().model
    torch.manual_seed(0)
    save_model(run, build_backbone(model).state_dict(), model)
    return run


@pytest.fixture(scope="session")
def ray_cluster():
    from occray.cluster.session import ray_session

    with ray_session():
        yield
