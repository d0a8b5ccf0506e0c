import numpy as np
import pytest
import torch

from occray.errors import OccrayError
from occray.inference.embedder import open_model
from occray.inference.export import export
from occray.models.attention import AttentionNetwork
from occray.models.backbones import BACKBONES, build_backbone, normalise
from occray.models.networks import build_network
from occray.models.saved import save_model
from occray.settings import ModelSettings
from tests.helpers import random_batch

NAMES = [*BACKBONES.built_in, "timm:test_convnext", "timm:test_vit"]
CASES = [*((name, "attention") for name in NAMES if name != "banded"), ("compact", "plain"), ("banded", "plain")]


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_shapes_gradients_and_onnx_parity(name, kind, tmp_path):
    """The attention network holds the whole backbone, so this covers both."""
    torch.manual_seed(0)
    settings = ModelSettings(name, image_size=80, embedding_size=20, dropout=0.1)
    network, faces = build_network(settings, kind), random_batch(faces=3, size=80).faces
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm1d | torch.nn.BatchNorm2d):
            module.momentum = 1.0  # one batch then gives statistics that keep a deep network in range
    embeddings = network(normalise(faces))
    assert embeddings.shape == (3, 20)
    (embeddings * torch.randn(3, 20)).sum().backward()
    assert [name for name, p in network.named_parameters() if p.grad is None or not p.grad.isfinite().all()] == []

    save_model(tmp_path, network.state_dict(), settings, kind)
    export(tmp_path, tmp_path / "model.onnx")
    images = normalise(faces)
    torch.testing.assert_close(images, (faces.permute(0, 3, 1, 2) / 255 - 0.5) / 0.5)
    expected = network.eval()(images).detach().numpy()
    for model in (tmp_path, tmp_path / "model.onnx"):
        assert np.abs(open_model(model).embed(faces.numpy()) - expected).max() < 1e-2 * np.abs(expected).max()
    if isinstance(network, AttentionNetwork):
        torch.testing.assert_close(network.backbone(images), network.backbone.forward_stages(images)[1])


RGB = 2 * 96 * 5 * 5  # LightCNN's authors have one input channel


@pytest.mark.parametrize(
    ("name", "size", "embedding", "published"),
    [
        ("lightcnn9", 128, 256, 5_480_864 + RGB),  # the authors' code
        ("lightcnn29v2", 128, 256, 10_475_872 + RGB),
        ("resnet18", 112, 1000, 11_689_512 - 64 * 3 * (7 * 7 - 3 * 3)),  # torchvision's, less the smaller first layer
        ("resnext101", 112, 1000, 44_177_704 + 1000),  # timm's, with batch normalisation for the last bias
        ("inception_resnet_v1", 160, 512, 23_482_624),  # facenet-pytorch's
        ("iresnet18", 112, 512, 24_025_600),  # arcface_torch's
        ("iresnet50", 112, 512, 43_590_848),
        ("iresnet100", 112, 512, 65_156_160),
        ("mobilefacenet", 112, 128, pytest.approx(0.99e6, rel=0.015)),  # its paper's
    ],
)
def test_parameter_counts_are_the_published_ones(name, size, embedding, published):
    with torch.device("meta"):
        assert sum(p.numel() for p in build_backbone(ModelSettings(name, size, embedding)).parameters()) == published


@pytest.mark.parametrize("name", ["model.safetensors", "model.onnx"])
def test_a_pickle_is_refused(name, tmp_path):
    torch.save({"weight": torch.ones(1)}, tmp_path / name)
    with pytest.raises(OccrayError, match=r"not written by occray|not a usable ONNX model"):
        open_model(tmp_path / name)
