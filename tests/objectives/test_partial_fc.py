from functools import partial

import pytest
import torch

from occray.models.heads import HEADS
from occray.objectives import build_objective
from occray.share import ALONE
from occray.storage import locate
from occray.training import snapshot
from occray.training.checkpoint import Checkpoints
from occray.training.loop import Outputs, run_loop
from occray.training.snapshot import restore, take_snapshots
from occray.training.step import TrainStep
from tests.helpers import BANDED, CPU, DEVICES, on_workers, random_batch, step_gradients, tiny

CLASSES, FACES = 11, 14  # neither divides by three
BATCH = random_batch(FACES, classes=CLASSES)
PAIRS = BATCH._replace(
    labels=BATCH.labels[::2].repeat_interleave(2),
    attributes=torch.eye(FACES, 5, dtype=torch.int8),
    with_units=torch.arange(FACES) % 2,
)
CASES = [*(("bfl", head, None) for head in HEADS.built_in), ("hybrid", "arcface", 4), ("oreo-bfl", "cosface", None)]
CASES += [("robust", "cosface", None)]  # with an embedding in parts
SAMPLING = tiny(head__sample_rate=0.2, train__batch_size=6, train__epochs=1, train__checkpoint_every=3)


def gradients(recipe, head, faces_per_pass, share=None, device=CPU):
    """By name: of the dense head on one worker, or with `share` of Partial FC from the same weights."""
    torch.manual_seed(0)
    changes = {"head__name": head} | (BANDED if recipe == "robust" else {})
    objective = dense = build_objective(tiny(recipe, **changes), CLASSES).eval()
    if share:
        objective = build_objective(tiny(recipe, **changes, head__sample_rate=1), CLASSES, share).eval()
        rows = [*share.of(CLASSES), 0]
        weights = {f"head.{name}": weight[rows] for name, weight in dense.head.named_parameters()}
        objective.load_state_dict(dense.state_dict() | weights)
    batch, group_size = (PAIRS, 2) if recipe == "oreo-bfl" else (BATCH, 1)
    places = (share or ALONE).of(FACES, group_size)
    loss, found = step_gradients(objective, batch, places, device, train__faces_per_pass=share and faces_per_pass)
    return loss, dict(zip(dict(objective.named_parameters()), found, strict=True))


def assert_like_the_dense_head(case, results):
    loss, expected = gradients(*case)
    torch.testing.assert_close(sum(each for each, _ in results) / len(results), loss, rtol=1e-4, atol=1e-4)
    for name, gradient in expected.items():
        parts = [found[name] for _, found in results]
        for found in [torch.cat([part[:-1] for part in parts])] if name.startswith("head.") else parts:
            torch.testing.assert_close(found, gradient, rtol=1e-3, atol=1e-3, msg=f"{case}: {name}")


def sampling_step(share=ALONE, seed=0):
    torch.manual_seed(seed)
    return TrainStep(build_objective(SAMPLING, 200, share), SAMPLING, CPU)


def train(update, steps_done, checkpoints=None):
    def save(step):
        for each in take_snapshots(step, update, SAMPLING) if checkpoints else ():
            checkpoints.save(each)

    batches = (random_batch(classes=200, seed=step).part(update.share.of(6)) for step in range(steps_done, 6))
    run_loop(SAMPLING, update, batches, steps_done, 6, Outputs(checkpoint=save))
    return update.table.tensors


def on_each_worker(folder, share):
    snapshot.CLASSES_PER_PIECE = 30
    checkpoints = Checkpoints(locate(folder / "checkpoints"))
    unbroken = train(sampling_step(share), 0, checkpoints)
    torch.distributed.barrier()
    resumed = sampling_step(share, seed=1)
    restore(checkpoints.load(3, share.of(200)), resumed)
    return [gradients(*case, share) for case in CASES], unbroken, train(resumed, 3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("case", CASES)
def test_with_all_classes_it_is_the_dense_head(case, device):
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        assert_like_the_dense_head(case, [gradients(*case, ALONE, device)])


@pytest.mark.parametrize("workers", [2, 3])
def test_workers_give_the_dense_heads_gradients_and_checkpoints_for_any_number(workers, tmp_path):
    results, unbroken, resumed = zip(*on_workers(workers, partial(on_each_worker, tmp_path), tmp_path), strict=True)
    for case, found in zip(CASES, zip(*results, strict=True), strict=True):
        assert_like_the_dense_head(case, found)
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)
    assert not torch.allclose(*(tables["centres"][:60] for tables in unbroken[:2]), atol=1e-3)

    checkpoints, alone = Checkpoints(locate(tmp_path / "checkpoints")), sampling_step()
    restore(checkpoints.load(6), alone)
    joined = {name: torch.cat([tables[name] for tables in unbroken]) for name in unbroken[0]}
    torch.testing.assert_close(alone.table.tensors, joined, rtol=0, atol=0)
    checkpoints.file(6, range(30)).delete()
    assert checkpoints.rewind() == 3


def test_a_step_moves_every_positive_and_a_fresh_sample_of_negatives():
    update, batch, samples = sampling_step(), random_batch(classes=200), []
    for _ in range(2):
        before = update.table.tensors["centres"].clone()
        update(batch, lr=0.1)
        samples.append(set((update.table.tensors["centres"] != before).any(dim=1).nonzero().flatten().tolist()))
    assert [len(sample) for sample in samples] == [40, 40]
    assert set(batch.labels.tolist()) <= samples[0] & samples[1] < samples[0]
