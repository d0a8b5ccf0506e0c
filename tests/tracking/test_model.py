import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

import occray
from occray.models.backbones import build_backbone
from occray.models.saved import save_model
from occray.storage import locate
from occray.tracking.model import log_model
from occray.tracking.store import TrackingStore
from tests.helpers import tiny

PREDICT = """
import sys, mlflow, numpy, pandas
store, uri, photo, out = sys.argv[1:]
mlflow.set_tracking_uri(store)
numpy.save(out, mlflow.pyfunc.load_model(uri).predict(pandas.DataFrame({"photo": [open(photo, "rb").read()] * 2})))
print(sys.modules["occray"].__file__, {"ray", "nvidia.dali"} & set(sys.modules))
"""


def test_the_newest_logged_model_loads_in_a_new_process_from_its_own_source(untrained_run, people, tmp_path):
    run, photo = shutil.copytree(untrained_run, tmp_path / "run"), next(people.glob("*/*.jpg"))
    client, experiment = (store := TrackingStore(locate(run))).connect()
    run_id = client.create_run(experiment).info.run_id
    log_model(client, run_id, run)
    log_model(client, run_id, run)
    assert len(client.search_logged_models([experiment])) == 1
    torch.manual_seed(1)
    save_model(run, build_backbone(tiny().model).state_dict(), tiny().model)  # as if it had trained on
    log_model(client, run_id, run)

    command = [sys.executable, "-c", PREDICT, store.uri, f"runs:/{run_id}/model", photo, tmp_path / "out.npy"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).endswith("/code/occray/__init__.py set()\n")
    assert np.load(tmp_path / "out.npy") == pytest.approx(occray.Recognizer(run).embed([photo] * 2), abs=1e-5)
    assert not list(tmp_path.rglob("*.pkl"))
