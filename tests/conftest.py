import os
from uuid import uuid4

import pytest
import torch
from hypothesis import settings

from occray.data.drawn_faces import draw_pairs, draw_people
from occray.models.backbones import build_backbone
from occray.models.saved import save_model
from occray.storage import locate
from occray.tracking import OFFLINE
from tests.helpers import store_without_ray, tiny
from tests.processes import SHARING_CORES

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# The tests never use the developer's own cluster, tracking server or AWS account.
for name in [name for name in os.environ if name.startswith(("RAY_ADDRESS", "MLFLOW_", "AWS_"))]:
    del os.environ[name]
os.environ.update(OFFLINE, RAY_ENABLE_AUTO_CONNECT="0", AWS_EC2_METADATA_DISABLED="true")
os.environ.update(SHARING_CORES)
torch.set_num_threads(1)


def pytest_collection_modifyitems(items):
    """The slowest files first, so that no process is left alone with one at the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("cluster", "workflows"))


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
def s3_variables(tmp_path_factory):
    from tests.servers import MINIO, s3_server

    if not MINIO:
        pytest.skip("no S3 server: install MinIO, or micromamba before `make setup`")
    server, variables = s3_server(tmp_path_factory.mktemp("s3"))
    with server:
        yield variables


@pytest.fixture
def bucket(s3_variables, monkeypatch, tmp_path):
    """An empty folder in S3."""
    for name, value in (s3_variables | {"OCCRAY_CACHE": str(tmp_path / "cache")}).items():
        monkeypatch.setenv(name, value)
    return locate(f"s3://faces/{uuid4().hex}")


@pytest.fixture(params=["disk", "s3"])
def place(request, tmp_path):
    return locate(tmp_path) if request.param == "disk" else request.getfixturevalue("bucket")


@pytest.fixture(scope="session")
def ray_cluster():
    from occray.cluster.session import ray_session

    with ray_session():
        yield
