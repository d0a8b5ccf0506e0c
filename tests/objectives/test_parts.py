import pytest
import torch
from torch.nn.functional import cross_entropy

from occray.errors import OccrayError
from occray.models.backbones import normalise
from occray.models.heads import build_head
from occray.objectives import build_objective, check_objective
from tests.helpers import BANDED, random_batch, tiny

BATCH = random_batch(size=112, occluded=False)


def banded(recipe="robust", **changes):
    return tiny(recipe, **(BANDED | changes), model__image_size=112)


@pytest.mark.parametrize("sample_rate", [None, 1])
@pytest.mark.parametrize("head", ["cosface", "arcface", "adaface"])
def test_the_loss_is_the_mean_of_one_plain_head_for_each_part(head, sample_rate):
    torch.manual_seed(0)
    settings = banded(head__name=head, head__sample_rate=sample_rate)
    objective, plain = build_objective(settings, 5).eval(), build_head(settings.head, 4, 5).eval()
    parts = objective.network(normalise(BATCH.faces)).chunk(10, dim=1)
    logits = [
        torch.func.functional_call(plain, {"centres": centres}, (part, BATCH.labels))
        for part, centres in zip(parts, objective.head.centres[:5].chunk(10, dim=1), strict=True)
    ]
    losses = objective(BATCH)["loss"], sum(cross_entropy(each, BATCH.labels) for each in logits) / 10
    torch.testing.assert_close(*losses)
    gradients = [torch.autograd.grad(loss, list(objective.parameters())) for loss in losses]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-3)


def test_a_cover_over_the_chin_leaves_the_top_bands_as_they_were():
    network, covered = build_objective(banded(), 5).network.eval(), BATCH.faces.clone()
    covered[:, 88:] = 0
    before, after = (network(normalise(faces)).view(-1, 10, 4) for faces in (BATCH.faces, covered))
    same = (before == after).all(dim=(0, 2))
    assert same[[0, 1, 6]].all()
    assert not same[[5, 8, 9]].any()


@pytest.mark.parametrize(
    ("settings", "cause"), [(banded(model__embedding_size=256), "10 equal parts"), (banded("oreo"), "attention needs")]
)
def test_what_does_not_fit_the_bands_is_refused(settings, cause):
    with pytest.raises(OccrayError, match=cause):
        check_objective(settings)
