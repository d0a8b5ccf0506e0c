import copy

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode

from occray.config import changed_settings, resolve_settings
from occray.errors import OccrayError
from occray.objectives import build_objective
from occray.recipes import RECIPES
from occray.settings import OptimizerSettings
from occray.storage import locate
from occray.training.checkpoint import Checkpoints
from occray.training.loop import Outputs, run_loop
from occray.training.optimizer import learning_rate
from occray.training.snapshot import restore, take_snapshots
from occray.training.step import TrainStep
from tests.helpers import CPU, DEVICES, random_batch, step_gradients, tiny
from tests.training.helpers import CASES, batch_for, new_step


def poison(update):
    """Makes the first layer overflow, until the returned hook is removed."""
    first = next(module for module in update.objective.modules() if isinstance(module, torch.nn.Conv2d))
    return first.register_forward_hook(lambda module, inputs, output: output * float("inf"))


def loop(settings, update, steps_done=0, **outputs):
    batches = (random_batch(seed=step) for step in range(steps_done, 1000))
    run_loop(settings, update, batches, steps_done, 5, Outputs(**outputs))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_it_learns_a_batch(dtype, device):
    update, batch = new_step(tiny(), device, dtype=dtype), random_batch().to(device)
    losses = [update(batch, lr=1e-3) for _ in range(15)]
    applied = [each["loss"] for each in losses if each["applied"]]
    assert applied[-1] < applied[0] / 10


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
@pytest.mark.parametrize("steps_before", [0, 2])
def test_a_non_finite_step_leaves_no_trace(steps_before, optimizer, device):
    disturbed, calm = (new_step(tiny(optimizer__name=optimizer), device) for _ in range(2))
    batch = random_batch().to(device)
    with torch.backends.cudnn.flags(enabled=True, deterministic=True):
        for step in range(4):
            if step == steps_before:
                with poison(disturbed):
                    assert disturbed(batch, lr=1e-3)["applied"] == 0
            for update in (disturbed, calm):
                update(batch, lr=1e-3)
    for name, tensor in calm.objective.state_dict().items():
        assert not tensor.is_floating_point() or torch.equal(tensor, disturbed.objective.state_dict()[name]), name


def test_a_run_that_stays_non_finite_stops_without_a_checkpoint():
    settings, saved = tiny(train__epochs=100, train__checkpoint_every=20, validation__every=100), []
    update = new_step(settings)
    with poison(update), pytest.raises(OccrayError, match="20 updates up to step 20 were all non-finite"):
        loop(settings, update, checkpoint=saved.append)
    assert saved == []


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
def test_a_resumed_run_equals_an_unbroken_one(optimizer, tmp_path):
    settings = tiny(optimizer__name=optimizer, head__name="adaface", model__dropout=0.3, train__checkpoint_every=2)
    unbroken, checkpoints, records = new_step(settings), Checkpoints(locate(tmp_path)), []
    loop(
        settings,
        unbroken,
        checkpoint=lambda n: checkpoints.save(*take_snapshots(n, unbroken, settings)),
        record=records.append,
    )
    assert {"step", "loss", "loss_clean", "loss_occluded", "lr", "faces_per_second", "data_wait"} <= set(records[0])

    resumed = new_step(settings, seed=1)
    restore(checkpoints.load(8), resumed)
    loop(settings, resumed, steps_done=8)
    torch.testing.assert_close(resumed.objective.state_dict(), unbroken.objective.state_dict(), rtol=0, atol=0)


def test_the_rate_rises_and_then_follows_half_a_cosine():
    settings = OptimizerSettings(lr=2.0, schedule="cosine", warmup=0.2)
    assert [learning_rate(settings, step, 100, 8) for step in (0, 19, 20, 60)] == pytest.approx([0.1, 2, 2, 1])
    assert 0 < learning_rate(settings, 99, 100, 8) < 0.001
    assert learning_rate(OptimizerSettings(lr=2.0), 99, 100, 8) == 2
    assert learning_rate(OptimizerSettings(lr=2.0, lr_batch_size=32, schedule="linear"), 75, 100, 8) == 0.125


@pytest.mark.parametrize("case", CASES)
def test_the_objective_compiles_to_one_graph_with_the_same_gradients(case):
    eager, batch = new_step(CASES[case]).objective, batch_for(CASES[case])
    traced = copy.deepcopy(eager)
    eager(batch)["loss"].backward()
    torch.compile(traced, backend="aot_eager", fullgraph=True)(batch)["loss"].backward()
    torch.testing.assert_close(*([p.grad for p in each.parameters()] for each in (traced, eager)), rtol=1e-3, atol=1e-3)


def test_trials_with_another_weight_and_margin_compile_the_same_graph():
    graphs = []
    for value in (0.3, 0.4):
        torch.compiler.reset()
        settings = tiny("oreo-bfl", bfl__occluded_weight=value, oreo__triplet_margin=value)
        backend = lambda graph, _: graphs.append(graph.code) or graph  # noqa: E731
        torch.compile(new_step(settings).objective, backend=backend)(batch_for(settings))
    assert graphs == graphs[:1] * 2


@pytest.mark.parametrize("case", CASES)
def test_a_step_reads_no_value_back_to_the_host(case):
    """A fake tensor has no values, so reading one, or a shape that depends on one, raises."""
    settings = changed_settings(CASES[case], {"train.batch_size": 6, "optimizer.clip": 5})
    objective, batch = build_objective(settings, classes=50), batch_for(settings)
    update = TrainStep(objective, settings, CPU, torch.bfloat16)
    with FakeTensorMode(allow_non_fake_inputs=True):
        assert isinstance(update(batch, lr=0.1)["loss"], FakeTensor)


@pytest.mark.parametrize("recipe", ["bfl", "hybrid"])
def test_accumulated_gradients_are_those_of_one_pass(recipe):
    objective, batch = build_objective(tiny(recipe), classes=5).eval(), random_batch(faces=11)
    expected = step_gradients(copy.deepcopy(objective), batch, range(11))
    torch.testing.assert_close(step_gradients(objective, batch, range(11), train__faces_per_pass=4), expected)
    with pytest.raises(OccrayError, match="mining"):
        tiny("oreo", train__faces_per_pass=4)


def test_only_the_networks_gradient_is_clipped():
    objective = build_objective(tiny(), classes=5)
    _, free = step_gradients(copy.deepcopy(objective), random_batch(), range(6))
    _, (*network, head) = step_gradients(objective, random_batch(), range(6), optimizer__clip=0.5)
    assert torch.nn.utils.get_total_norm(network) == pytest.approx(0.5, rel=1e-4)
    assert torch.equal(head, free[-1])


@pytest.mark.parametrize(("recipe", "preset"), [*((recipe, "paper") for recipe in RECIPES), ("oreo-bfl", "arcface")])
def test_every_full_size_preset_takes_a_step(recipe, preset):
    settings = resolve_settings(recipe, preset)
    update, batch = new_step(settings), batch_for(settings)
    before = next(update.objective.parameters()).clone()
    assert update(batch, lr=1e-3)["applied"] == 1
    assert not torch.equal(next(update.objective.parameters()), before)
