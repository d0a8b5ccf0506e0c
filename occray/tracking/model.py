"""A run's model as an MLflow model: its safetensors file and occray's source, and no pickle."""

import hashlib
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

import occray
from occray.models.saved import MODEL_FILE, load_tensors
from occray.storage import Place, locate

NAME = "model"
_DIGEST_TAG = "occray.model_sha256"
# occray's source goes with the model, so that nothing of its name is ever fetched from a package index.
_REQUIREMENTS = (
    *("filelock", "huggingface-hub", "mlflow", "numpy", "opencv-python-headless", "pillow", "psutil", "pyarrow"),
    *("pydantic", "pyyaml", "safetensors", "simplejpeg", "timm", "torch", "torchvision"),
)


def log_model(client: Any, run_id: str, folder: Place) -> None:
    """Log the model of a run folder as runs:/RUN_ID/model, unless that very file is there already."""
    run = client.get_run(run_id)
    with (locate(folder) / MODEL_FILE).reading() as file, tempfile.TemporaryDirectory(prefix="occray-") as scratch:
        with file.open("rb") as opened:
            digest = hashlib.file_digest(opened, "sha256").hexdigest()
        if run.data.tags.get(_DIGEST_TAG) != digest:
            _save(file, packed := Path(scratch, NAME), run_id)
            _upload(client, run, packed)
            client.set_tag(run_id, _DIGEST_TAG, digest)


def _save(file: Path, folder: Path, run_id: str) -> None:
    from mlflow import pyfunc
    from mlflow.models import Model, ModelSignature
    from mlflow.types import ColSpec, Schema, TensorSpec

    size = load_tensors(file)[1]["model"]["embedding_size"]
    # A photo comes as its bytes. Given a path, a served model would read its server's files.
    signature = ModelSignature(Schema([ColSpec("binary", "photo")]), Schema([TensorSpec(np.dtype("f4"), (-1, size))]))
    source = folder.with_name("occray")
    shutil.copytree(Path(occray.__file__).parent, source, ignore=shutil.ignore_patterns("__pycache__"))
    pyfunc.save_model(
        folder,
        loader_module=__name__,
        data_path=shutil.copy(file, folder.with_name(MODEL_FILE)),
        code_paths=[str(source)],
        mlflow_model=Model(run_id=run_id, signature=signature),
        pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in _REQUIREMENTS],
    )


def _upload(client: Any, run: Any, folder: Path) -> None:
    from mlflow.entities import LoggedModelOutput

    model = client.create_logged_model(run.info.experiment_id, NAME, run.info.run_id)
    client.log_model_artifacts(model.model_id, str(folder))
    client.finalize_logged_model(model.model_id, "READY")
    client.log_outputs(run.info.run_id, [LoggedModelOutput(model.model_id, step=0)])


class _Predictor:
    def __init__(self, path: str) -> None:
        self._recognizer = occray.Recognizer(path)

    def predict(self, model_input: Any, params: dict | None = None) -> np.ndarray:
        return self._recognizer.embed(map(bytes, model_input["photo"]))


def _load_pyfunc(path: str) -> _Predictor:
    """MLflow calls it by this name."""
    return _Predictor(path)
