import numpy as np
import pytest

from occray.papers.verdicts import accuracies, verdicts

PAIRS = 2000


def runs(rng, accuracy, seeds=3, seed_spread=0.0):
    return {"N-N": rng.random((seeds, PAIRS)) < rng.normal(accuracy, seed_spread, (seeds, 1))}


def test_a_claim_holds_fails_or_stays_unclear():
    rng = np.random.default_rng(0)
    same = runs(rng, 0.8)
    found = verdicts({"baseline": same, "hybrid": runs(rng, 0.9), "bfl": same, "robust": runs(rng, 0.9)})
    assert {(each["better"], each["worse"]): each["verdict"] for each in found} == {
        ("baseline", "hybrid"): "fails",
        ("bfl", "baseline"): "unclear",
        ("bfl", "hybrid"): "fails",
        ("robust", "bfl"): "holds",
    }
    assert found[-1]["difference"] == pytest.approx(0.1, abs=0.02)


def test_the_luck_of_seeds_seldom_decides_a_claim():
    rng, decided = np.random.default_rng(0), []
    for _ in range(200):
        hits = {row: runs(rng, 0.8, seed_spread=0.03) for row in ("baseline", "hybrid", "bfl", "robust")}
        decided += [each["verdict"] != "unclear" for each in verdicts(hits)]
    assert 0.02 < np.mean(decided) < 0.1


def test_a_spread_needs_two_seeds():
    hits = np.array([[1, 1, 1, 0], [1, 0, 0, 0]], bool)
    expected = {"accuracy": 0.5, "seed_std": pytest.approx(0.5**1.5), "by_seed": [0.75, 0.25]}
    assert accuracies({"N-N": hits})["N-N"] == expected
    assert accuracies({"N-N": hits[:1]})["N-N"]["seed_std"] is None
