import pickle
from pathlib import PurePath

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from occray.data.alignment import TEMPLATE, align_face
from occray.data.detector import WEIGHTS_VARIABLE, Detector
from occray.data.drawn_faces import draw_face
from occray.data.files import UnreadableImageError, open_tree
from occray.data.images import read_image
from occray.data.landmark_files import read_landmarks
from occray.data.photos import Aligner
from occray.errors import OccrayError
from tests.helpers import SHARED, needs_detector, needs_shared, photo_of

FACE = draw_face(0, 1)


def difference(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float))[4:-4, 4:-4].mean()


def images_of(archive):
    tree = open_tree(SHARED / "data" / archive)
    return {PurePath(name).stem: lambda name=name: read_image(tree, name) for name in tree.listing()}


@pytest.fixture(scope="module")
def lfw():
    """The unaligned photos by name, and their aligned twins."""
    photos, twins = images_of("unaligned/lfw-250.zip"), images_of("lfw/lfw-112.zip")
    return {name: read() for name, read in photos.items()}, [twins[name]() for name in photos]


def test_the_template_maps_to_itself():
    assert difference(align_face(FACE, TEMPLATE), FACE) == 0
    assert difference(align_face(FACE, TEMPLATE, size=224).reduce(2), FACE) < 2


@given(zoom=st.floats(1, 5), degrees=st.floats(-180, 180))
def test_landmarks_undo_any_zoom_and_turn(zoom, degrees):
    assert difference(Aligner()(*photo_of(FACE, zoom, degrees)), FACE) < 3


def test_a_large_face_does_not_alias():
    stripes = Image.fromarray(np.resize(np.uint8([0, 255]), (1120, 1120))).convert("RGB")
    assert np.asarray(align_face(stripes, TEMPLATE * 9))[4:-4, 4:-4].std() < 20


@pytest.mark.parametrize(
    ("align", "size", "kept"),
    [
        (None, (112, 112), True),
        (None, (128, 128), True),
        (None, (250, 250), False),
        (None, (96, 112), False),
        (False, (250, 250), True),
        (False, (178, 218), False),
    ],
)
def test_a_photo_is_never_squashed(align, size, kept):
    image, aligner = FACE.resize(size), Aligner(align, detect=False)
    if kept:
        assert aligner(image) is image
    else:
        with pytest.raises(UnreadableImageError, match=f"not an aligned crop: it has {size[0]}×{size[1]}"):
            aligner(image)


@pytest.mark.parametrize(("landmarks", "reason"), [(TEMPLATE + 100, "outside"), (np.ones((5, 2)), "one point")])
def test_landmarks_that_cannot_be_the_photos_are_refused(landmarks, reason):
    with pytest.raises(UnreadableImageError, match=reason):
        Aligner()(FACE, landmarks)


@pytest.mark.parametrize("content", [None, b"", b"<html>404</html>"])
def test_wrong_weights_get_a_message(content, tmp_path, monkeypatch):
    if content is not None:
        (tmp_path / "weights.onnx").write_bytes(content)
    monkeypatch.setenv(WEIGHTS_VARIABLE, str(tmp_path / "weights.onnx"))
    with pytest.raises(OccrayError, match="not a YuNet model"):
        Detector()


@needs_shared
def test_lfws_landmarks_give_its_aligned_twins(lfw):
    photos, twins = lfw
    landmarks = read_landmarks(SHARED / "data/unaligned/lfw_landmark.txt").of([f"{n[:-5]}/{n}" for n in photos])
    assert np.median(list(map(difference, map(Aligner(), photos.values(), landmarks), twins))) < 10


@needs_shared
@needs_detector
def test_the_detector_gives_lfws_aligned_twins_and_leaves_those_alone(lfw):
    photos, twins = lfw
    aligner = Aligner(align=True)
    assert np.median(list(map(difference, map(aligner, photos.values()), twins))) < 15
    assert np.mean([aligner(twin) is twin for twin in twins]) > 0.95


@needs_shared
@needs_detector
def test_the_detector_finds_masked_faces():
    detector = pickle.loads(pickle.dumps(Detector()))
    assert np.mean([detector.main_face(read()) is not None for read in images_of("mfr2/mfr2.zip").values()]) >= 0.95


@needs_shared
@needs_detector
def test_the_main_face_is_the_large_one(lfw):
    (main, bystander, *_), (twin, *_) = lfw[0].values(), lfw[1]
    group = Image.new("RGB", (2000, 1200))
    group.paste(bystander.resize((500, 500)), (100, 300))
    group.paste(main.resize((1000, 1000)), (800, 100))
    assert difference(Aligner()(group), twin) < 20


@needs_detector
@pytest.mark.parametrize("size", [(1, 2), (3000, 2), (640, 480)])
def test_a_photo_without_a_face_is_refused(size):
    with pytest.raises(UnreadableImageError, match="no face found"):
        Aligner()(Image.effect_noise(size, 60).convert("RGB"))
