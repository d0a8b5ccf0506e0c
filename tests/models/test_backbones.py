import numpy as np
import pytest
import torch

from occray.errors import OccrayError
from occray.inference.embedder import open_model
from occray.inference.export import export
from occray.models.backbones import BACKBONES, build_backbone, normalise
from occray.models.saved import save_model
from occray.settings import ModelSettings
from tests.helpers import random_batch


@pytest.mark.parametrize("name", BACKBONES)
def test_shapes_gradients_and_onnx_parity(name, tmp_path):
    settings = ModelSettings(name, image_size=56, embedding_size=24, dropout=0.1)
    backbone, faces = build_backbone(settings), random_batch(faces=3, size=56).clean
    embeddings = backbone(normalise(faces))
    assert embeddings.shape == (3, 24)
    (embeddings * torch.randn(3, 24)).sum().backward()
    assert [name for name, parameter in backbone.named_parameters() if parameter.grad is None] == []

    save_model(tmp_path, backbone.state_dict(), settings)
    export(tmp_path, tmp_path / "model.onnx")
    expected = backbone.eval()((faces.permute(0, 3, 1, 2) / 255 - 0.5) / 0.5).detach().numpy()
    for model in (tmp_path, tmp_path / "model.onnx"):
        assert np.abs(open_model(model).embed(faces.numpy()) - expected).max() < 1e-3 * np.abs(expected).max()


@pytest.mark.parametrize(
    ("settings", "published"),
    [
        (ModelSettings("lightcnn9", 128, 256), 5_480_864),  # its authors' code, with one input channel
        (ModelSettings("resnet18", 112, 1000), 11_689_512),  # with a 7×7 first layer, which is 7,680 more
    ],
    ids=lambda value: getattr(value, "backbone", ""),
)
def test_parameter_counts_are_the_published_ones(settings, published):
    with torch.device("meta"):
        assert sum(p.numel() for p in build_backbone(settings).parameters()) == pytest.approx(published, rel=0.002)


@pytest.mark.parametrize("name", ["model.safetensors", "model.onnx"])
def test_a_pickle_is_refused(name, tmp_path):
    torch.save({"weight": torch.ones(1)}, tmp_path / name)
    with pytest.raises(OccrayError, match=r"not written by occray|not a usable ONNX model"):
        open_model(tmp_path / name)
