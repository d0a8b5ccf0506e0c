import numpy as np
import pytest
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.model_selection import KFold

from occray.evaluation.metrics import auc, fold_accuracies, tar_at_far, verification_metrics
from tests.helpers import SHARED, needs_shared


@needs_shared
def test_the_reference_scores_give_the_reference_figures():
    cosines, same = np.loadtxt(SHARED / "vectors/lfw_scores.csv", delimiter=",", skiprows=1, unpack=True)
    metrics = verification_metrics(cosines, same == 1)
    assert metrics.pop("tar_at_far") == pytest.approx({"0.001": 0.504, "0.01": 0.742667, "0.1": 0.918667}, abs=5e-7)
    assert metrics == pytest.approx({"accuracy": 0.914, "accuracy_std": 0.015059, "auc": 0.971516}, abs=5e-7)


@pytest.mark.parametrize("seed", range(10))
def test_metrics_match_plain_versions_on_scores_with_ties(seed):
    rng = np.random.default_rng(seed)
    same = rng.random(rng.integers(250, 400)) < 0.4
    cosines = (rng.normal(0.3 * same, 0.25)).clip(-1, 1).round(rng.integers(1, 3))

    assert auc(cosines, same) == pytest.approx(roc_auc_score(same, cosines))
    fars, tars, _ = roc_curve(same, cosines, drop_intermediate=False)
    for far in (0.01, 0.1, 0.29):
        assert tar_at_far(cosines, same, far) == pytest.approx(tars[fars <= far].max())
    assert tar_at_far(cosines, same, 0.001) is None

    right = np.array([(2 - 2 * cosines < threshold) == same for threshold in np.arange(0, 4, 0.01)])
    expected = [right[right[:, others].mean(axis=1).argmax(), fold].mean() for others, fold in KFold(10).split(same)]
    assert fold_accuracies(cosines, same, 10) == pytest.approx(expected)
