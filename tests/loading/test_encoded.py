import weakref

import numpy as np
import pytest
import torch

from occray.data.drawn_faces import draw_face
from occray.loading.encoded import LOOKAHEAD, WIDEST_ROW, exact, overlong
from occray.loading.graph import FaceGraph
from tests.helpers import CPU, encode, tiny

FORMS = [("JPEG", {}), ("JPEG", {"progressive": True}), ("JPEG", {"restart_marker_rows": 1}), ("PNG", {}), ("BMP", {})]


def window(faces, places):
    bounds = np.cumsum([0, *map(len, faces)])
    return np.frombuffer(b"".join(faces), np.uint8).copy(), bounds[places], bounds[np.add(places, 1)]


def decoded(encoded):
    graph = FaceGraph(tiny("baseline"), None)
    uniform = np.zeros((len(encoded), graph.draws_per_face), np.float32)
    (batch,) = graph.batches(iter([graph.inputs(encoded, uniform, labels=np.arange(len(encoded)))]), CPU, threads=1)
    return batch.faces


@pytest.mark.parametrize(("side", "count", "as_rows"), [(48, 50, True), (48, 80, False), (112, 50, False)])
def test_the_bytes_after_a_face_change_none_of_its_pixels(side, count, as_rows):
    kinds = np.random.default_rng(0).integers(len(FORMS), size=80)
    faces = [encode(draw_face(n, 1).resize((side, side)), FORMS[k][0], **FORMS[k][1]) for n, k in enumerate(kinds)]
    batch = window(faces, np.arange(count)[::-1])  # 80 reach the window's end
    assert isinstance(overlong(*batch), np.ndarray) == as_rows
    assert torch.equal(decoded(overlong(*batch)), decoded(exact(*batch)))


def test_one_large_face_does_not_widen_the_others():
    faces = overlong(*window([bytes(100), bytes(10 * WIDEST_ROW), bytes(20 * WIDEST_ROW)], [0, 1]))
    assert faces.shape() == [(100 + LOOKAHEAD,), (10 * WIDEST_ROW + LOOKAHEAD,)]


def test_faces_keep_the_window_that_they_are_views_of():
    content, starts, ends = window([b"first", b"second"], [1])
    faces, alive = exact(content, starts, ends), weakref.ref(content)
    del content
    assert alive() is not None
    assert np.array(faces[0]).tobytes() == b"second"
