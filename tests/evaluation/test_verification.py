from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from occray.errors import OccrayError
from occray.evaluation.protocols.occlusion_study import SHARES, add_occlusion_study
from occray.evaluation.protocols.verification import Verification
from occray.evaluation.sets.pairs import Pairs, draw_pairs, without_repeats
from occray.evaluation.views import Faces, embed_in_turn
from occray.occlusion.drawn import drawn_occluders

PAIRS = Pairs(np.array([[3, 5], [3, 9], [5, 5], [9, 3]] * 25), np.array([True, False] * 50), np.arange(100) // 10)
OCCLUDERS = drawn_occluders()


def plain_face(number):
    return Image.new("RGB", (112, 112), (200, 0, number) if number < 9 else (0, 200, 0))


def protocol(seed=0, load=plain_face):
    return Verification(Faces([""] * 10, range(10), load), PAIRS, OCCLUDERS, seed)


def embedding(function, views, size=16, mirror=False):
    return embed_in_turn(function, size, views, mirror)


def flat(pixels):
    return pixels.reshape(len(pixels), -1)


def test_each_face_is_read_once_and_each_side_has_its_own_occluder_from_the_seed():
    read = []
    pixels = embedding(flat, protocol(load=lambda number: read.append(number) or plain_face(number)).views)
    assert read == [3, 5, 9]
    assert [len(np.unique(face.reshape(-1, 3), axis=0)) for face in pixels[:3]] == [1, 1, 1]
    assert len(np.unique(pixels, axis=0)) == len(pixels) == 203
    assert np.array_equal(embedding(flat, protocol().views), pixels)
    assert not np.array_equal(embedding(flat, protocol(seed=1).views), pixels)


def test_the_mirror_image_is_added():
    plain, summed = (embedding(lambda p: flat(p * 1.0), protocol().views, mirror=each) for each in (False, True))
    assert np.array_equal(summed, plain + flat(plain.reshape(-1, 16, 16, 3)[:, :, ::-1]))


@pytest.mark.parametrize(("spoilt_side", "perfect"), [(0, ["N-N", "N-O"]), (1, ["N-N"])])
def test_n_o_occludes_the_right_face_and_o_o_both(spoilt_side, perfect):
    embeddings = np.array([plain_face(face).getpixel((0, 0)) for face in [3, 5, 9, *PAIRS.faces.ravel()]], float)
    embeddings[3 + spoilt_side :: 2] = np.random.default_rng(0).normal(size=(100, 3))
    figures = protocol().score(lambda _: embeddings).figures
    assert [setting for setting, metrics in figures.items() if metrics["accuracy"] == 1] == perfect


def test_the_split_by_occluder_shows_the_kind_that_hurts():
    def blind_under_masks(views):
        masked = np.array([bool(cover) and cover.kind == "lower" for cover in views.covers])
        return np.eye(2)[((views.face == 2) ^ masked).astype(int)]

    by_kind = protocol().score(blind_under_masks).figures["N-O"]["by_occluder"]
    assert {kind: each["accuracy"] for kind, each in by_kind.items()} == {
        kind: kind != "lower" for kind in OCCLUDERS.cutouts
    }
    assert sum(each["pairs"] for each in by_kind.values()) == 100


def test_the_study_covers_the_stated_shares_and_finds_the_region_that_a_model_reads():
    shares = []

    def upper_right_corner(views):
        if len(views) == 100 * len(SHARES):
            pixels = embedding(flat, views, 112).reshape(100, len(SHARES), -1, 3)
            backgrounds = (pixels[..., :2] == [200, 0]).all(axis=3) | (pixels == [0, 200, 0]).all(axis=3)
            shares.extend(1 - backgrounds.mean(axis=(0, 2)))
        return embedding(lambda pixels: flat(pixels[:, :1, -1:] - 100.0), views)

    verification = protocol()
    add_occlusion_study(verification, upper_right_corner, outcome := verification.score(upper_right_corner))
    falls, by_share = (outcome.figures["occlusion_study"][name] for name in ("dependence_map", "by_share_covered"))
    assert shares == pytest.approx(SHARES, abs=0.02)
    assert np.argwhere(np.array(falls) > 0.01).tolist() == [[0, 6]]
    assert by_share["0"]["accuracy"] == 1 > by_share["0.7"]["accuracy"]


def test_non_finite_embeddings_are_an_error():
    with pytest.raises(OccrayError, match="non-finite"):
        protocol().score(partial(embedding, lambda batch: np.full((len(batch), 4), np.nan)))


@given(st.lists(st.integers(1, 9), min_size=1, max_size=12), st.integers(20, 200))
def test_drawn_pairs_are_balanced_and_rightly_labelled(faces_of, most):
    identity = np.random.default_rng(0).permutation(np.repeat(7 * np.arange(len(faces_of) + 1), [3, *faces_of]))
    drawn = draw_pairs(identity, most)
    for pairs in (drawn, distinct := without_repeats(drawn)):
        left, right = pairs.faces.T
        assert (pairs.same == (identity[left] == identity[right])).all()
        assert (left != right).all()
        assert 2 * pairs.same.sum() == len(pairs) <= most
    assert len({frozenset(pair) for pair in distinct.faces.tolist()}) == len(distinct)
