import cv2
import numpy as np
import pytest
from PIL import Image

from occray.data.drawn_faces import draw_face
from occray.data.files import UnreadableImageError
from occray.data.images import decode, storable
from occray.data.photos import Aligner
from tests.helpers import encode, through_graph, tiny

CROPS = Aligner(detect=False)
FACE = draw_face(0, 1)
GREY = FACE.convert("L")
TURNED = Image.Exif()
TURNED[274] = 6
DEEP = np.asarray(FACE).astype(np.uint16) * 257
KEPT = {
    "jpeg": (encode(FACE, "JPEG", quality=95), FACE),
    "progressive": (encode(FACE, "JPEG", quality=95, progressive=True), FACE),
    "grey jpeg": (encode(GREY, "JPEG", quality=95), GREY),
    "png": (encode(FACE), FACE),
}
CONVERTED = {
    "bmp": (encode(FACE, "BMP"), FACE),
    "grey bmp": (encode(GREY, "BMP"), GREY),
    "jpeg with stray bytes": (KEPT["jpeg"][0].replace(b"\xff\xdb", b"\0\0\xff\xdb", 1), FACE),
    "png cut in its last checksum": (KEPT["png"][0][:-2], FACE),
    "cmyk": (encode(FACE.convert("CMYK"), "JPEG", quality=95), FACE),
    "rgba": (encode(FACE.convert("RGBA")), FACE),
    "palette": (encode(FACE.quantize()), FACE),
    "16-bit grey": (encode(np.asarray(GREY).astype(np.uint16) * 257), GREY),
    "16-bit colour": (cv2.imencode(".png", DEEP[..., ::-1])[1].tobytes(), FACE),
    "webp": (encode(FACE, "WEBP", lossless=True), FACE),
    "exif": (encode(FACE.rotate(90), "JPEG", quality=95, exif=TURNED), FACE),
}


@pytest.mark.parametrize("kind", KEPT | CONVERTED)
def test_dali_and_evaluation_see_the_picture_that_was_saved(kind):
    encoded, picture = (KEPT | CONVERTED)[kind]
    stored, side = storable(encoded, CROPS)
    assert (stored == encoded) == (kind in KEPT)
    assert side == 112
    settings = tiny("baseline", model__image_size=112, augment__flip=False, augment__shift=0)
    by_dali = through_graph(settings, [stored]).faces[0].numpy().astype(int)
    assert np.abs(by_dali - np.asarray(decode(encoded))).max() <= 1
    assert np.abs(by_dali - np.asarray(picture.convert("RGB"))).mean() < 3


@pytest.mark.parametrize(
    ("encoded", "reason"),
    [
        (b"", "empty"),
        (b"<html>404</html>", "not an image"),
        (KEPT["jpeg"][0][:2000], "damaged"),
        (KEPT["jpeg"][0][:2000] + b"\xff\xd9", "damaged"),
        (KEPT["png"][0][:2000], "damaged"),
        (encode(Image.new("1", (8001, 8000))), "64,000,000 pixels"),
    ],
    ids=["empty", "text", "cut jpeg", "cut and closed jpeg", "cut png", "huge"],
)
def test_unusable_images_get_a_reason(encoded, reason):
    with pytest.raises(UnreadableImageError, match=reason):
        storable(encoded, CROPS)


@pytest.mark.parametrize("kind", ["jpeg", "progressive", "png", "bmp"])
def test_dali_decodes_every_damaged_file_that_is_accepted(kind):
    whole, _ = (KEPT | CONVERTED)[kind]
    rng, accepted = np.random.default_rng(0), [storable(whole, CROPS)[0]]
    for _ in range(300):
        damaged = np.frombuffer(whole, np.uint8).copy()
        reach = rng.choice([60, 700, len(damaged)])  # headers most of all
        places, values = rng.integers(reach, size=2) * rng.choice([1, 1, -1]), rng.integers(256, size=2)
        if rng.random() < 0.5:
            damaged[places] = values
        else:
            damaged = np.insert(damaged, places, values)
        try:
            accepted.append(storable(damaged[: len(damaged) - rng.choice([0, 0, 2, 12])].tobytes(), CROPS)[0])
        except UnreadableImageError:
            continue
    assert len(through_graph(tiny("baseline"), accepted).faces) == len(accepted)
