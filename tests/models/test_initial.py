import os

import pytest
import torch

from occray.errors import OccrayError
from occray.models.backbones import build_backbone
from occray.models.initial import initial_weights
from occray.models.networks import build_network
from occray.models.saved import load_model
from tests.helpers import tiny

IRESNET = {"model__backbone": "iresnet18"}


def test_a_plain_run_starts_an_attention_network_close_to_its_embeddings(untrained_run):
    settings, images = tiny("oreo", init__weights=str(untrained_run)), torch.randn(4, 3, 32, 32)
    network = build_network(settings.model, "attention").eval()
    network.load_state_dict(network.state_dict() | initial_weights(settings))
    expected = load_model(untrained_run)[0](images)
    torch.testing.assert_close(network.backbone(images), expected)
    assert torch.cosine_similarity(network(images), expected).min() > 0.95


@pytest.mark.parametrize("prefix", ["", "module."])
def test_arcface_torchs_files_load(prefix, tmp_path):
    weights = build_backbone(tiny(**IRESNET).model).state_dict()
    names = "conv1.weight prelu.weight layer1.0.downsample.1.bias layer3.1.bn3.running_var fc.bias features.weight"
    assert set(names.split()) < set(weights)
    saved = {prefix + name: tensor for name, tensor in weights.items()}
    torch.save({"epoch": 3, "state_dict_backbone": saved} if prefix else saved, tmp_path / "model.pt")
    torch.testing.assert_close(initial_weights(tiny(init__weights=str(tmp_path / "model.pt"), **IRESNET)), weights)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [({"model__embedding_size": 32}, r"is \[64, 1024\], not \[32, 1024\]"), (IRESNET, "conv1.weight is missing")],
)
def test_weights_that_do_not_fit_are_an_error(untrained_run, overrides, message):
    with pytest.raises(OccrayError, match=message):
        initial_weights(tiny(init__weights=str(untrained_run), **overrides))


def test_code_in_a_weights_file_is_not_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"conv1.weight": Payload()}, tmp_path / "model.pt")
    with pytest.raises(OccrayError, match="more than named tensors"):
        initial_weights(tiny(init__weights=str(tmp_path / "model.pt")))
    assert not (tmp_path / "ran").exists()
