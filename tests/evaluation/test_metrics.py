import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.model_selection import KFold

from occray.evaluation.calibration import calibrate
from occray.evaluation.metrics import Roc, contiguous_folds, verification_metrics
from occray.evaluation.significance import interval, mcnemar
from tests.evaluation.helpers import unit
from tests.helpers import SHARED, needs_shared

SEEDS = pytest.mark.parametrize("seed", range(10))


def tied_scores(seed):
    rng = np.random.default_rng(seed)
    same = rng.random(rng.integers(250, 400)) < 0.4
    return rng.normal(0.3 * same, 0.25).clip(-1, 1).round(rng.integers(1, 3)), same


def plain_eer(cosines, same):
    fars, tars, _ = roc_curve(same, cosines, drop_intermediate=False)
    steps = np.arange(len(fars))
    crossing = brentq(lambda step: np.interp(step, steps, fars) + np.interp(step, steps, tars) - 1, 0, steps[-1])
    return np.interp(crossing, steps, fars)


@needs_shared
def test_the_reference_scores_give_the_reference_figures():
    cosines, same = np.loadtxt(SHARED / "vectors/lfw_scores.csv", delimiter=",", skiprows=1, unpack=True)
    metrics = verification_metrics(cosines, same == 1, contiguous_folds(len(same)))
    assert metrics["tar_at_far"] == pytest.approx({"0.001": 0.504, "0.01": 0.742667, "0.1": 0.918667}, abs=5e-7)
    found = [metrics[name] for name in ("accuracy", "accuracy_std", "auc")]
    assert found == pytest.approx([0.914, 0.015059, 0.971516], abs=5e-7)


@SEEDS
def test_the_roc_matches_scikit_learn(seed):
    cosines, same = tied_scores(seed)
    roc, (fars, tars, _) = Roc(cosines, same), roc_curve(same, cosines, drop_intermediate=False)
    assert roc.auc() == pytest.approx(roc_auc_score(same, cosines))
    assert roc.eer() == pytest.approx(plain_eer(cosines, same))
    for far, tar in [*((far, roc.tar(roc.threshold(far))) for far in (0.01, 0.1, 0.29)), *np.transpose(roc.curve())]:
        assert tar == pytest.approx(tars[fars <= far + 1e-12].max())
    assert roc.figures()["tar_at_far"]["0.001"] is None


@SEEDS
def test_accuracy_and_the_spreads_match_a_loop_over_folds(seed):
    cosines, same = tied_scores(seed)
    metrics, splits = verification_metrics(cosines, same, contiguous_folds(len(same))), [*KFold(10).split(same)]
    right = np.array([(2 - 2 * cosines < threshold) == same for threshold in np.arange(0, 4, 0.01)])
    accuracies = [right[right[:, others].mean(axis=1).argmax(), fold].mean() for others, fold in splits]
    folds, threshold = [(cosines[fold], same[fold]) for _, fold in splits], metrics["threshold_at_far"]["0.1"]
    assert (metrics["accuracy"], metrics["accuracy_std"]) == pytest.approx((np.mean(accuracies), np.std(accuracies)))
    assert metrics["auc_std"] == pytest.approx(np.std([roc_auc_score(labels, scores) for scores, labels in folds]))
    assert metrics["eer_std"] == pytest.approx(np.std([plain_eer(*fold) for fold in folds]))
    tars = [(scores[labels] > threshold).mean() for scores, labels in folds]
    assert metrics["tar_at_far_std"]["0.1"] == pytest.approx(np.std(tars))


@SEEDS
def test_intervals_and_mcnemar_match_scipy(seed):
    hits, others = np.random.default_rng(seed).random((2, 60)) < [[0.8], [0.6]]
    wins, losses = (hits > others).sum(), (hits < others).sum()
    assert mcnemar(hits, others)["p"] == pytest.approx(binomtest(wins, wins + losses).pvalue)
    assert mcnemar(hits, others)["difference"] == pytest.approx(hits.mean() - others.mean())
    assert mcnemar(hits, hits)["p"] == 1
    assert interval(hits) == pytest.approx(list(binomtest(hits.sum(), 60).proportion_ci(method="wilson")))


@pytest.mark.parametrize("cases", [1, 3, 10, 100])
@pytest.mark.parametrize(("win", "loss"), [(0.5, 0.1), (0.1, 0.02)])
def test_a_paired_interval_covers_the_true_difference_however_few_the_cases(cases, win, loss):
    draws = np.random.default_rng(0).random((500, cases))
    least, most = np.transpose([mcnemar(each < win, each > 1 - loss)["interval"] for each in draws])
    assert ((least <= win - loss) & (win - loss <= most)).mean() > 0.93
    assert -1 <= least.min() < most.max() <= 1


def test_a_calibrated_threshold_keeps_its_far_on_other_people():
    rng, people = np.random.default_rng(0), np.arange(300).repeat(4)
    seen, unseen = unit(rng.normal(size=(2, 300, 64))[:, people] + rng.normal(size=(2, len(people), 64)))
    calibration, few = calibrate(seen, people), calibrate(seen[:80], people[:80])
    impostors = (unseen @ unseen.T)[people[:, None] < people]
    for far in (1e-1, 3e-2, 1e-3):
        assert (impostors > calibration.threshold(far)).mean() == pytest.approx(far, rel=0.2)
    assert not few.measures(1e-4)
    assert (impostors > few.threshold(1e-4)).mean() < 3e-4
    assert calibrate(seen[:5], people[:5]) is None
