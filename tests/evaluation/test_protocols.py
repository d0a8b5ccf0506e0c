import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from occray.data.alignment import TEMPLATE
from occray.data.attribute_names import OCCLUDING
from occray.errors import OccrayError
from occray.evaluation.protocols.attribute_study import AttributeStudy
from occray.evaluation.protocols.identification import Identification
from occray.evaluation.protocols.ijb import score_templates
from occray.evaluation.sets.ijb import read_ijb
from tests.evaluation.helpers import looking_up, nameless_faces, unit, write_ijb


def test_adp_is_the_mean_drop_over_the_five_attributes_without_the_control():
    """Each person has two plain faces and one for each attribute. The k-th attribute hides 2k of the 20 people."""
    names = [*OCCLUDING, "Smiling"]
    people, photo = np.divmod(np.arange(20 * 8), 8)
    labels = {name: np.select([photo == k, photo > 5], [1, 0], -1) for k, name in enumerate(names)}
    hidden = (photo < 6) & (people < 2 * photo)
    study = AttributeStudy(nameless_faces(people), labels, seed=0)
    outcome = study.score(looking_up(np.eye(20)[(people + hidden) % 20]))
    figures, found = outcome.figures, outcome.figures["attributes"]
    assert [found[name]["without"]["rank1"] for name in names] == [1] * 6
    assert [found[name]["with"]["rank1"] for name in names] == pytest.approx([1, 0.9, 0.8, 0.7, 0.6, 0.5])
    assert figures["adp"] == pytest.approx(0.2)
    assert found["Smiling"]["drop_p"] == pytest.approx(2 / 2**10)
    assert found["Smiling"]["drop_se"] == pytest.approx(np.std([0, 1]) / 20**0.5)
    test = outcome.against(study.score(looking_up(np.eye(20)[people])))["ADP"]
    padded = [np.repeat([1, 0, -1], [2 * k + 1, 20 - 2 * k, 1]) for k in range(5)]  # with one more win and loss
    error = np.sqrt(np.var(padded, axis=1).sum() / 22) / 5
    assert test["difference"] == pytest.approx(0.2)
    assert test["interval"] == pytest.approx(np.mean(padded) + 1.96 * error * np.array([-1, 1]), abs=1e-4)
    assert outcome.against(outcome)["ADP"]["p"] == 1

    del labels["Bangs"]
    assert (
        AttributeStudy(nameless_faces(people), labels, 0).score(looking_up(np.eye(20)[people])).figures["adp"] is None
    )
    with pytest.raises(OccrayError, match="needs two people"):
        AttributeStudy(nameless_faces(people), {"Bangs": np.zeros(160, int)}, 0)


def test_identification_by_pose_matches_brute_force():
    rng, (people, pose) = np.random.default_rng(0), np.divmod(np.arange(30 * 6), 6)
    yaw, pitch = np.array([0, 0, 30, 30, -90, -90])[pose], np.array([0, 30] * 3)[pose]
    embeddings = unit(rng.normal(size=(30, 16))[people] + rng.normal(size=(180, 16)) * (0.3 + abs(yaw[:, None]) / 60))
    columns = {"yaw": [*map(str, yaw)], "pitch": [*map(str, pitch)]}
    outcome = Identification(nameless_faces(people), pose == 0, columns).score(looking_up(embeddings))

    scores, own = embeddings @ embeddings[pose == 0].T, people[:, None] == np.arange(30)
    accepted = scores > outcome.figures["threshold"] + 1e-6
    assert accepted[pose > 0][~own[pose > 0]].sum() == int(1e-3 * 150 * 29)
    for each in range(1, 6):
        group, rows = outcome.figures["groups"][f"yaw={yaw[each]}, pitch={pitch[each]}"], pose == each
        assert group["rank1"] == pytest.approx((scores[rows].argmax(axis=1) == people[rows]).mean())
        assert group["fnmr"] == pytest.approx(1 - accepted[rows][own[rows]].mean())
        assert group["fmr"] == pytest.approx(accepted[rows][~own[rows]].mean())
    assert outcome.tables[-1].header == ["-90", "0", "30"]
    assert outcome.tables[-1].rows["pitch 0"][1] == "-"


@pytest.mark.parametrize("pooling", ["mean", "media", "weighted"])
def test_ijb_matches_loops_over_templates(pooling, tmp_path):
    rng, people = np.random.default_rng(0), np.arange(24).repeat(6)
    embeddings = (rng.normal(size=(24, 8))[people] + 1.5 * rng.normal(size=(144, 8))) * rng.uniform(1, 3, (144, 1))
    write_ijb(tmp_path, people, [TEMPLATE] * 144)
    figures = score_templates(read_ijb(tmp_path), embeddings).figures[pooling]

    def pooled(faces):
        vectors = (
            embeddings[faces] * (1 - faces[:, None] % 5 / 10) if pooling == "weighted" else unit(embeddings[faces])
        )
        media = faces if pooling == "mean" else faces // 2
        return unit(sum(vectors[media == medium].mean(axis=0) for medium in set(media)))

    galleries, probes = (
        np.array([pooled(6 * each + photos) for each in range(24)]) for photos in np.split(np.arange(6), [1])
    )
    scores = probes @ galleries.T
    assert figures["1:1"]["auc"] == pytest.approx(roc_auc_score(np.eye(24).ravel(), scores.ravel()))
    first, named = [], []
    for half in (0, 1):
        enrolled, strangers = scores[half::2, half::2], scores[1 - half :: 2, half::2]
        first += [*(enrolled.argmax(axis=1) == np.arange(12))]
        named += [*(enrolled.max(axis=1) > np.sort(strangers.max(axis=1))[-2])]  # one of twelve may pass
    assert figures["1:N"]["rank1"] == pytest.approx(np.mean(first))
    assert figures["1:N"]["tpir_at_fpir"] == {
        "0.001": None,
        "0.01": None,
        "0.1": pytest.approx(np.mean(np.logical_and(first, named))),
    }
