import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from occray.errors import OccrayError
from occray.evaluation.validation import draw_pairs
from occray.evaluation.verification import Pairs, score_views, view_batches
from occray.occlusion.drawn import drawn_occluders

PAIRS = Pairs(np.array([[3, 5], [3, 9], [5, 5], [9, 3]] * 50), np.array([True, False, True, False] * 50))
OCCLUDERS = drawn_occluders()


def plain_face(number):
    return Image.new("RGB", (112, 112), (200, 0, number) if number < 9 else (0, 200, 0))


def views(seed=0):
    return list(view_batches(PAIRS, plain_face, OCCLUDERS, 16, seed))


def test_each_side_of_each_pair_has_its_own_occluder_from_the_seed():
    numbers, pixels = map(np.concatenate, zip(*views(), strict=True))
    pixels = pixels[np.argsort(numbers)]
    assert sorted(numbers) == list(range(403))
    assert len(np.unique(pixels[:400], axis=0)) > 395
    assert [len(np.unique(face.reshape(-1, 3), axis=0)) for face in pixels[400:]] == [1, 1, 1]
    assert np.array_equal(views()[0][1], views()[0][1])
    assert not np.array_equal(views(seed=1)[0][1], views()[0][1])


@pytest.mark.parametrize(("spoilt_side", "perfect"), [(0, ["N-N", "N-O"]), (1, ["N-N"])])
def test_n_o_occludes_the_right_face_and_o_o_both(spoilt_side, perfect):
    faces = np.concatenate([PAIRS.faces.ravel(), [3, 5, 9]])
    pixels = np.stack([np.asarray(plain_face(face))[:2, :2] for face in faces])
    pixels[spoilt_side:400:2] = np.random.default_rng(0).integers(256, size=(200, 1, 1, 3))
    results = score_views(PAIRS, [(np.arange(403), pixels)], lambda batch: batch.mean(axis=(1, 2)), mirror=True)
    assert [setting for setting, metrics in results.items() if metrics["accuracy"] == 1] == perfect


def test_non_finite_embeddings_are_an_error():
    with pytest.raises(OccrayError, match="non-finite"):
        score_views(PAIRS, views(), lambda batch: np.full((len(batch), 4), np.nan), mirror=False)


@given(st.lists(st.integers(2, 9), min_size=2, max_size=12), st.integers(20, 200))
def test_validation_pairs_are_balanced_and_rightly_labelled(faces_of, most):
    identity = np.random.default_rng(0).permutation(np.repeat(7 * np.arange(len(faces_of)), faces_of))
    pairs = draw_pairs(identity, most)
    left, right = pairs.faces.T
    assert (pairs.same == (identity[left] == identity[right])).all()
    assert (left != right).all()
    assert 2 * pairs.same.sum() == len(pairs.same) <= most
