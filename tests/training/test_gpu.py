"""What only a GPU does: CUDA graphs, streams and running ahead of the device. None of it needs Ray or DALI."""

from functools import partial

import numpy as np
import pytest
import torch
from torch._dynamo.utils import counters

from occray.config import changed_settings
from occray.inference.torch_model import TorchModel
from occray.loading.copying import copied_to
from occray.models.embedding import embed
from occray.share import ALONE
from occray.training.loop import Outputs, run_loop
from occray.training.snapshot import restore, take_snapshots
from tests.helpers import GPU, on_workers, random_batch, tiny
from tests.training.helpers import CASES, batch_for, new_step

pytestmark = pytest.mark.gpu

ACCUMULATING = {"accumulating": tiny(train__faces_per_pass=4)}
GENTLE = {"optimizer.name": "sgd", "optimizer.lr": 1e-4}  # so that rounding does not grow from step to step
POISONED_STEP = 4  # by then the graphs are replayed


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


def changes_in_training(settings, compiled, share):
    """How far each tensor moves in seven steps, with a validation and a non-finite step among them."""
    update = new_step(settings, GPU, classes=50, share=share, compiled=compiled)
    before = {name: tensor.clone() for name, tensor in update.objective.state_dict().items()}
    weight = next(update.objective.parameters()).detach()
    for step in range(7):
        torch.cuda.manual_seed(step)
        batch = batch_for(settings, seed=step).part(share.of(6, settings.group_size)).to(GPU)
        if step == POISONED_STEP:
            embed(update.objective.network, batch.faces.cpu().numpy())
            sound = weight.clone()
            weight.fill_(torch.inf)
            assert update(batch, settings.optimizer.lr)["applied"] == 0
            weight.copy_(sound)
        assert update(batch, settings.optimizer.lr)["applied"] == 1
    return {name: (tensor - before[name]).float().cpu() for name, tensor in update.objective.state_dict().items()}


def compiled_and_eager(case, share):
    settings = changed_settings((CASES | ACCUMULATING)[case], GENTLE)
    counters.clear()
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        changes = [changes_in_training(settings, compiled, share) for compiled in (True, False)]
    assert not counters["inductor"]["cudagraph_skips"]
    return changes


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("case", CASES | ACCUMULATING)
def test_cuda_graphs_train_as_eager_steps_do(case, workers, tmp_path):
    """Two workers share the GPU through gloo, because NCCL wants one each."""
    work = partial(compiled_and_eager, case)
    for found, expected in on_workers(workers, work, tmp_path) if workers > 1 else [work(ALONE)]:
        for name, change in expected.items():
            assert (found[name] - change).norm() <= 0.05 * change.norm() + 1e-5, name


def test_replayed_dropout_follows_the_step_so_a_run_resumes():
    settings, saved = tiny(model__dropout=0.5, train__checkpoint_every=6, train__log_every=1), {}

    def losses(update, steps_done):
        records, batches = [], (random_batch(seed=step).to(GPU) for step in range(steps_done, 10))
        keep = lambda step: saved.setdefault(step, take_snapshots(step, update, settings))  # noqa: E731
        run_loop(settings, update, batches, steps_done, 5, Outputs(record=records.append, checkpoint=keep))
        return [record["loss"] for record in records]

    unbroken = losses(new_step(settings, GPU, compiled=True), 0)
    resumed = new_step(settings, GPU, seed=1, compiled=True)
    restore(saved[6], resumed)
    assert losses(resumed, 6) == pytest.approx(unbroken[6:], rel=1e-2)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_a_step_never_waits_for_the_gpu(case, compiled):
    update = new_step(CASES[case], GPU, classes=50, dtype=torch.bfloat16, compiled=compiled)
    batch = batch_for(CASES[case]).to(GPU)
    first, *_ = [update(batch, lr=1e-3) for _ in range(4)]  # recording a CUDA graph does wait
    torch.cuda.set_sync_debug_mode("error")
    try:
        later = [update(batch, lr=1e-3) for _ in range(10)]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert later[-1]["loss"] < first["loss"]


def test_batches_copied_ahead_of_a_busy_gpu_arrive_whole():
    batches, seen = [random_batch(faces=64, size=112, seed=seed) for seed in range(12)], []
    for copy in copied_to(GPU, iter(batches)):
        torch.cuda._sleep(10**7)
        seen.append(copy.occluded.clone())
    assert all(torch.equal(found.cpu(), batch.occluded) for found, batch in zip(seen, batches, strict=True))


def test_a_model_gives_the_cpus_embeddings():
    network, faces = new_step(tiny()).objective.network.eval(), random_batch().faces.numpy()
    expected = embed(network, faces)
    found = TorchModel(network)(faces)
    assert next(network.parameters()).is_cuda
    assert np.linalg.norm(found - expected) < 2e-3 * np.linalg.norm(expected)
