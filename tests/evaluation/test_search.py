import numpy as np
import pytest

from occray.evaluation import search, templates
from occray.evaluation.search import Gallery
from occray.evaluation.templates import PairScorer


@pytest.mark.parametrize("seed", range(10))
def test_a_search_in_blocks_matches_brute_force_on_scores_with_ties(seed, monkeypatch):
    monkeypatch.setattr(search, "BLOCK_SCORES", 500)
    rng = np.random.default_rng(seed)
    enrolled, people = 3 * rng.integers(25, size=40), 3 * rng.integers(40, size=150)
    centres = rng.integers(-2, 3, size=(120, 8))
    faces, probes = (centres[each] + rng.integers(-1, 2, size=(len(each), 8)) * 1.0 for each in (enrolled, people))
    scores = [{person: max(faces[enrolled == person] @ probe) for person in set(enrolled)} for probe in probes]
    own = [row.pop(person, None) for row, person in zip(scores, people, strict=True)]
    mated = [
        (mine, 1 + sum(s >= mine for s in row.values()))
        for mine, row in zip(own, scores, strict=True)
        if mine is not None
    ]
    strangers = np.array([max(row.values()) for mine, row in zip(own, scores, strict=True) if mine is None])
    impostors = np.array([score for row in scores for score in row.values()])

    gallery = Gallery(faces, enrolled)
    found = gallery.search(probes, people)
    assert found.cmc() == pytest.approx([np.mean([rank <= k for _, rank in mated]) for k in range(1, 21)])
    for fpir in (0.05, 0.3):
        threshold = min(at for at in strangers if (strangers > at).mean() <= fpir)
        assert found.tpir(fpir) == pytest.approx(np.mean([rank == 1 and mine > threshold for mine, rank in mated]))
    assert found.tpir(0.001) is None
    threshold = min(at for at in set(impostors) if (impostors > at).mean() <= 0.01)
    assert gallery.threshold(probes, people, 0.01) == threshold
    assert gallery.false_matches(probes, people, threshold).sum() == (impostors > threshold).sum()


def test_a_model_that_gives_everyone_one_embedding_finds_nobody():
    assert Gallery(np.ones((5, 2)), np.arange(5)).search(np.ones((5, 2)), np.arange(5)).cmc()[0] == 0


@pytest.mark.parametrize("pairs", [50, 20_000], ids=["sparse", "dense"])
def test_both_ways_of_scoring_pairs_give_their_dot_products(pairs, monkeypatch):
    monkeypatch.setattr(templates, "BLOCK_SCORES", 600)
    monkeypatch.setattr(templates, "GATHERING_COST", 10)
    rng = np.random.default_rng(0)
    vectors, (left, right) = rng.normal(size=(300, 8)), rng.integers(300, size=(2, pairs))
    assert PairScorer(left, right)(vectors) == pytest.approx((vectors[left] * vectors[right]).sum(axis=1))
