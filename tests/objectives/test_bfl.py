import pytest
import torch
from torch.nn.functional import cross_entropy

from occray.models.backbones import normalise
from occray.models.heads import HEADS
from occray.objectives import build_objective
from occray.share import Share
from tests.helpers import CPU, DEVICES, on_workers, random_batch, step_gradients, tiny

WEIGHT = 0.3
BATCH = random_batch(faces=7)  # two workers get 3 and 4


def objective_with(head, recipe="bfl", **overrides):
    """With frozen batch statistics, so that a face's embedding does not depend on its company."""
    torch.manual_seed(0)
    return build_objective(tiny(recipe, head__name=head, **overrides), classes=5).eval()


def plain_loss(objective, faces):
    return cross_entropy(objective.head(objective.network(normalise(faces)), BATCH.labels), BATCH.labels)


def two_pass_gradients(head):
    """Eq. 5 to the letter: one pass for the network, and another for the classifier."""
    objective = objective_with(head)
    total = plain_loss(objective, BATCH.faces) + WEIGHT * plain_loss(objective, BATCH.occluded)
    network = torch.autograd.grad(total, list(objective.network.parameters()))
    classifier = torch.autograd.grad(plain_loss(objective, BATCH.faces), list(objective.head.parameters()))
    return total.detach(), [*network, *((1 + WEIGHT) * gradient for gradient in classifier)]


def one_pass_gradients(head, share, device=CPU):
    return step_gradients(objective_with(head, bfl__occluded_weight=WEIGHT), BATCH, share.of(7), device)


def for_every_head(share):
    return {head: one_pass_gradients(head, share) for head in HEADS.built_in}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("head", HEADS.built_in)
def test_one_pass_gives_the_gradients_of_eq_5(head, device):
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        found = one_pass_gradients(head, Share(), device)
    torch.testing.assert_close(found, two_pass_gradients(head), rtol=1e-3, atol=1e-3)


def test_two_workers_give_the_gradients_of_eq_5(tmp_path):
    first, second = on_workers(2, for_every_head, tmp_path)
    for head in HEADS.built_in:
        loss, gradients = two_pass_gradients(head)
        torch.testing.assert_close((first[head][0] + second[head][0]) / 2, loss)
        torch.testing.assert_close([first[head][1], second[head][1]], [gradients] * 2, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("head", HEADS.built_in)
def test_hybrid_and_baseline_are_plain_losses(head):
    objective = objective_with(head, "hybrid")
    clean, occluded = (plain_loss(objective, faces) for faces in BATCH[1:3])
    torch.testing.assert_close(objective(BATCH)["loss"], (clean + occluded) / 2)
    torch.testing.assert_close(objective_with(head, "baseline")(BATCH._replace(occluded=None))["loss"], clean)
