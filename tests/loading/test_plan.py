import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from occray.data.split import hold_out
from occray.loading.plan import EpochPlan, shuffled
from occray.share import Share


@st.composite
def plans(draw):
    identity = np.arange(draw(st.integers(40, 3000))) // 4
    split = hold_out(identity, draw(st.integers(0, 20)))
    return EpochPlan(split, draw(st.integers(8, 32)), seed=draw(st.integers(0, 2**32 - 1)))


@given(plans(), st.integers(0, 3))
def test_an_epoch_has_each_training_face_at_most_once(plan, epoch):
    rows = plan.choose(range(epoch * plan.steps_per_epoch, (epoch + 1) * plan.steps_per_epoch), Share()).rows.ravel()
    assert len(set(rows)) == len(rows) > plan.split.faces - plan.batch_size
    assert not set(rows) & set(plan.split.held_rows)
    assert 0 <= rows.min() <= rows.max() < plan.split.faces + len(plan.split.held_rows)


@given(plans(), st.integers(1, 7), st.integers(0, 500))
def test_any_workers_from_any_step_share_out_the_same_batches(plan, workers, first):
    shares, steps = [Share(rank, workers) for rank in range(workers)], range(first, first + 9)
    whole = plan.choose(range(steps.stop), Share()).rows[first:]
    assert np.array_equal(np.hstack([plan.choose(steps, share).rows for share in shares]), whole)
    draws = np.vstack([plan.uniform(first, share, 11) for share in shares])
    assert np.array_equal(draws, plan.uniform(first, Share(), 11))


def test_the_whole_set_is_shuffled_anew_for_each_epoch_and_seed():
    split = hold_out(np.arange(20_000) // 20, 0)
    orders = [
        EpochPlan(split, 100, seed).choose(range(e * 200, e * 200 + 200), Share()).rows
        for seed in (0, 1)
        for e in (0, 1)
    ]
    correlations = np.corrcoef([np.arange(20_000), *(order.ravel() for order in orders)])
    assert np.abs(correlations - np.eye(5)).max() < 0.03
    identities_in_a_batch = np.mean([len(set(batch // 20)) for batch in orders[0]])
    assert 94.5 < identities_in_a_batch < 96.3  # 95.4 for a true shuffle


def test_every_face_is_as_likely_at_every_position():
    landed = np.zeros((10, 10))
    for seed in range(1000):
        landed[np.arange(10), shuffled(np.arange(10), 10, [seed])] += 1
    assert stats.chisquare(landed.ravel(), ddof=18).pvalue > 0.001


def test_draws_are_uniform_and_differ_between_faces_steps_and_epochs():
    plan = EpochPlan(hold_out(np.arange(400) // 4, 0), 100, seed=0)
    draws = np.vstack([plan.uniform(step, Share(), 30) for step in range(12)])
    assert len(np.unique(draws, axis=0)) == 1200
    assert 0 <= draws.min() <= draws.max() < 1
    assert stats.kstest(draws.ravel(), "uniform").pvalue > 0.001
