import pytest
import torch
from torch.nn.functional import cross_entropy, logsigmoid

from occray.models.backbones import normalise
from occray.objectives import build_objective
from occray.objectives.triplet import triplet_loss
from occray.training.step import TrainStep
from tests.helpers import DEVICES, assert_same_value_and_gradient, on_workers, random_batch, step_gradients, tiny

PAIRS = 5  # two workers get 2 and 3, and identity 1 is on both
BATCH = random_batch(faces=2 * PAIRS, occluded=False)._replace(
    labels=torch.tensor([0, 1, 2, 1, 4]).repeat_interleave(2),
    attributes=torch.randint(-1, 2, (2 * PAIRS, 5), generator=torch.Generator().manual_seed(0), dtype=torch.int8),
    with_units=torch.tensor([0, 1, 0, 0, 0, 1, 0, 0, 0, 1], dtype=torch.uint8),
)
BATCHES = {"oreo": BATCH._replace(with_units=None), "oreo-bfl": BATCH}


def frozen(recipe, **overrides):
    torch.manual_seed(0)
    return build_objective(tiny(recipe, train__batch_size=2 * PAIRS, **overrides), classes=5).eval()


def plain_triplet_loss(clean, occluded, labels, margin):
    total = 0 * (clean.sum() + occluded.sum())
    for anchor, label in zip(clean, labels, strict=True):
        scores = [anchor @ other / anchor.norm() / other.norm() for other in occluded]
        matches = [score for score, other in zip(scores, labels, strict=True) if other == label]
        mismatches = [score for score, other in zip(scores, labels, strict=True) if other != label]
        if mismatches:
            total = total + max(max(mismatches) - min(matches) + margin, 0)
    return total / len(clean)


@pytest.mark.parametrize("labels", [[0, 1, 2, 3, 4], [0, 1, 0, 2, 1], [7] * 5], ids=["plain", "twice", "no negatives"])
def test_the_triplet_loss_matches_a_plain_loop(labels):
    torch.manual_seed(0)
    clean = torch.randn(5, 4, requires_grad=True)
    occluded = (clean.detach() + 0.7 * torch.randn(5, 4)).requires_grad_()
    found = triplet_loss(clean, occluded, torch.tensor(labels), 0.2, shares=(5,))
    assert_same_value_and_gradient(found, plain_triplet_loss(clean, occluded, labels, 0.2), (clean, occluded))
    assert (found > 0) == (len(set(labels)) > 1)


@pytest.mark.parametrize("recipe", BATCHES)
def test_the_loss_is_the_sum_of_its_plainly_written_parts(recipe):
    objective, labels = frozen(recipe), BATCH.labels
    units = BATCH.with_units.tolist() if recipe == "oreo-bfl" else [0] * len(labels)
    templates, occluder, *_ = objective.network.attend(normalise(BATCH.faces))

    attributes = 0
    for logits, known, has in zip(objective.attribute_classifier(occluder), BATCH.attributes, units, strict=True):
        targets = ({} if has else dict(enumerate(known.tolist()))) | ({5: has} if recipe == "oreo-bfl" else {})
        attributes -= sum(logsigmoid(logits[k] if value else -logits[k]) for k, value in targets.items() if value >= 0)
    clean, occluded = (cross_entropy(objective.head(templates[side::2], None), labels[::2]) for side in (0, 1))
    identity = clean + 0.5 * occluded if recipe == "oreo-bfl" else (clean + occluded) / 2
    triplet = plain_triplet_loss(templates[::2], templates[1::2], labels[::2], 0.2)

    found = objective(BATCHES[recipe])["loss"]
    shared = [parameter for name, parameter in objective.named_parameters() if not name.startswith("head.")]
    assert_same_value_and_gradient(found, identity + attributes / len(labels) + 8 * triplet, shared)
    head, guides = list(objective.head.parameters()), 1.5 * clean if recipe == "oreo-bfl" else identity
    torch.testing.assert_close(torch.autograd.grad(found, head), torch.autograd.grad(guides, head))


@pytest.mark.parametrize(
    ("off", "parts"),
    [
        ([], {"attributes", "triplet"}),
        (["attention"], {"triplet"}),
        (["attribute_loss"], {"triplet"}),
        (["triplet"], {"attributes"}),
        (["triplet", "balanced_sampling"], {"attributes"}),
        (["triplet", "attention"], set()),
    ],
)
def test_each_part_switches_off_and_leaves_no_idle_parameter(off, parts):
    objective = frozen("oreo", **{f"oreo__{name}": False for name in off})
    losses = objective(BATCHES["oreo"])
    losses["loss"].backward()
    assert set(losses) == {"loss", "loss_identity", *(f"loss_{part}" for part in parts)}
    assert all(parameter.grad is not None for parameter in objective.parameters())


def gradients_and_adaface_statistics(share):
    places = share.of(2 * PAIRS, group_size=2)
    results = {recipe: step_gradients(frozen(recipe), batch, places) for recipe, batch in BATCHES.items()}
    adaface = frozen("oreo-bfl", head__name="adaface").train()
    step_gradients(adaface, BATCH, places)
    return results, list(adaface.head.buffers())


def test_two_workers_give_the_gradients_of_one_and_share_the_heads_statistics(tmp_path):
    (first, first_statistics), (second, second_statistics) = on_workers(2, gradients_and_adaface_statistics, tmp_path)
    for recipe, batch in BATCHES.items():
        loss, gradients = step_gradients(frozen(recipe), batch, range(2 * PAIRS))
        torch.testing.assert_close((first[recipe][0] + second[recipe][0]) / 2, loss)
        torch.testing.assert_close([first[recipe][1], second[recipe][1]], [gradients] * 2, rtol=1e-3, atol=1e-4)
    assert first_statistics == second_statistics != [20, 100]


@pytest.mark.parametrize("device", DEVICES)
def test_it_learns_a_batch_in_bf16(device):
    update = TrainStep(
        frozen("oreo-bfl").train(), tiny("oreo-bfl", train__batch_size=2 * PAIRS), device, torch.bfloat16
    )
    losses = [update(BATCH.to(device), lr=3e-3) for _ in range(25)]
    assert all(losses[-1][part] < losses[0][part] / 2 for part in ("loss_identity", "loss_attributes", "loss_triplet"))
