import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from occray.data.split import hold_out
from occray.loading.pair_plan import PairPlan
from occray.loading.plan import EpochPlan
from occray.share import Share


def planned(kinds, batch_size=2, seed=0, unit_probability=None, held=0):
    """`kinds` has each identity's numbers of clean and of occluded faces. The store is in no order."""
    faces = np.array([(person, kind) for person, counts in enumerate(kinds) for kind in np.repeat([0, 1], counts)])
    identity, occluded = np.random.default_rng(0).permutation(faces).T
    plain = EpochPlan(hold_out(identity, held), batch_size, seed)
    return PairPlan.of(plain, identity, occluded == 1, unit_probability), identity, occluded == 1


def epoch(plan, number, count=1):
    rows, units = plan.choose(range(number * plan.steps_per_epoch, (number + count) * plan.steps_per_epoch), Share())
    return *rows.reshape(-1, 2).T, *units.reshape(-1, 2).T


KINDS = st.lists(st.tuples(st.integers(0, 9), st.integers(0, 4)).filter(any), min_size=12, max_size=30)
SEEDS = st.integers(0, 2**32 - 1)


@given(KINDS, SEEDS, st.integers(0, 3))
def test_a_pair_is_a_clean_and_an_occluded_face_of_one_identity(kinds, seed, number):
    plan, identity, occluded = planned(kinds, seed=seed, held=2)
    first, second, *units = epoch(plan, number)
    counts = np.array(kinds)[identity[first]]
    assert len(first) == plan.split.faces // 2
    assert (identity[first] == identity[second]).all()
    assert (occluded[first] == (counts[:, 0] == 0)).all()
    assert (occluded[second] == (counts[:, 1] > 0)).all()
    assert ((first != second) | (counts.sum(axis=1) == 1)).all()
    assert not np.isin([first, second], plan.split.held_rows).any()
    assert not np.any(units)


@given(KINDS, SEEDS)
def test_nobody_is_dropped_and_a_face_repeats_only_when_its_kind_is_used_up(kinds, seed):
    plan, identity, occluded = planned(kinds, seed=seed)
    first, second, *_ = epoch(plan, 0)
    assert np.abs(np.bincount(identity[first], minlength=len(kinds)) - np.sum(kinds, axis=1) / 2).max() <= 1
    assert set(identity[epoch(plan, 0, count=3)[0]]) == set(range(len(kinds)))
    uses = np.bincount([*first, *second], minlength=len(identity))
    for group in np.unique(2 * identity + occluded):
        assert np.ptp(uses[2 * identity + occluded == group]) <= 1
    assert plan.one_sided == tuple(sum(counts[kind] == 0 for counts in kinds) for kind in (1, 0))


@given(KINDS, SEEDS, st.integers(1, 5), st.integers(0, 50))
def test_any_workers_share_out_the_same_whole_pairs(kinds, seed, workers, step):
    plan, *_ = planned(kinds, batch_size=10, seed=seed, unit_probability=0.5)
    parts = [plan.choose(range(step, step + 4), Share(rank, workers)) for rank in range(workers)]
    whole = plan.choose(range(step + 4), Share())
    assert all(part.rows.shape[1] % 2 == 0 for part in parts)
    assert np.array_equal(np.concatenate(parts, axis=2), np.array(whole)[:, step:])


def test_pairs_are_drawn_anew_each_epoch():
    plan, *_ = planned([(12, 6)] * 50 + [(18, 0)] * 50)
    one, two = (set(zip(*epoch(plan, number)[:2], strict=True)) for number in (0, 1))
    assert len(one & two) < 0.25 * len(one)


@pytest.mark.parametrize("probability", [0, 0.3, 1])
def test_units_come_by_chance_and_always_where_no_occluded_face_is_known(probability):
    plan, identity, occluded = planned([(12, 6)] * 100 + [(18, 0)] * 20, unit_probability=probability)
    first, second, first_units, units = epoch(plan, 0, count=4)
    assert not first_units.any()
    assert units[identity[first] >= 100].all()
    assert units[identity[first] < 100].mean() == pytest.approx(probability, abs=0.03)
    assert (occluded[second] == ~units).all()
    assert (first != second).all()
