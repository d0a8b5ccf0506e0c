import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from occray.data.attribute_files import match_attributes, read_attribute_files
from occray.data.attribute_names import OCCLUDING
from occray.data.attributes import imbalance_table, read_attributes, write_given, write_predicted
from occray.data.store import Store
from occray.errors import OccrayError
from tests.helpers import SHARED, needs_shared

IMAGES = ["faces/ann/000001.jpg", "faces/ann/000002.png", "faces/bob/000003.jpg"]
VGG_IMAGES = ["train/n01/0001_01.jpg", "train/n01/0002_01.jpg", "train/n02/0001_01.jpg"]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("attributes")

    def read(text, images=IMAGES, name="list_attr.txt", encoding="utf-8"):
        (folder / name).write_bytes(text.encode(encoding))
        matched = match_attributes(read_attribute_files([folder / name]), images)
        return {attribute: column.tolist() for attribute, column in matched.items()}

    return read


@given(
    separator=st.sampled_from([" ", "  ", "\t", ",", ";", ", "]),
    newline=st.sampled_from(["\n", "\r\n", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    preamble=st.sampled_from([[], ["3"], ["CelebA attributes", "3"]]),
    first_column=st.sampled_from([[], ["image_id"]]),
    no=st.sampled_from(["-1", "0", "FALSE", "-1.0"]),
    case=st.sampled_from([str, str.upper, str.lower]),
)
def test_celebas_table_reads_the_same_however_it_is_saved(
    read, separator, newline, encoding, preamble, first_column, no, case
):
    rows = [
        [*first_column, "Bangs", "Wearing_Hat"],
        ["000001.jpg", no, "1"],
        ["000002.jpg", "1", no],
        ["9.jpg", no, no],
    ]
    text = case(newline.join([*preamble, *map(separator.join, rows), ""]))
    assert read(text, encoding=encoding) == {"Bangs": [0, 1, -1], "Wearing_Hat": [1, 0, -1]}


def test_an_empty_cell_is_unknown(read):
    text = "image,Bangs,Eyeglasses\n000001.jpg,,1\n000002.jpg,0,\n000003.jpg,,\n"
    assert read(text) == {"Bangs": [-1, 0, -1], "Eyeglasses": [1, -1, -1]}


def test_vggface2s_sunglasses_and_beards_count_as_oreos_attributes(tmp_path):
    for name, values in {"07-Mustache_or_Beard": "001", "09-Eyeglasses": "100", "10-Sunglasses": "010"}.items():
        rows = [f"{image.removeprefix('train/')}\t{value}\r\n" for image, value in zip(VGG_IMAGES, values, strict=True)]
        (tmp_path / f"{name}.txt").write_text("".join(rows))
    (tmp_path / "identity_meta.csv").write_text("Class_ID, Name")
    matched = match_attributes(read_attribute_files([tmp_path]), VGG_IMAGES)
    assert {name: list(column) for name, column in matched.items()} == {"Mustache": [0, 0, 1], "Eyeglasses": [1, 1, 0]}


@pytest.mark.parametrize(
    ("text", "images", "message"),
    [
        ("Bangs Mustache\n000001.jpg 1 1\n000002.jpg 1", IMAGES, "line 3: expected an image and then 2 labels"),
        ("Bangs Mustache\n000001.jpg 1 7\n000002.jpg 1 1", IMAGES, "line 2: expected"),
        ("Smiling Bangs Mustache\n000001.jpg 1 1", IMAGES, "3 labels .* from 'Smiling'"),
        ("Bangs\n000001.jpg 1 1", IMAGES, "line 2: expected"),
        ("5\nBangs Mustache\n000001.jpg 1 1", IMAGES, "counts 5 rows but has 1"),
        ("000001.jpg 1 1", IMAGES, "no header"),
        ("000001.jpg 1", IMAGES, "has none of Bangs"),
        ("Bangs\nother.jpg 1", IMAGES, "names none of the images"),
        ("Bangs\n000001.jpg 1\n000001.jpg -1", IMAGES, "twice, differently"),
        ("Bangs\n0001_01.jpg 1", VGG_IMAGES, "write it as identity/image"),
        ("Bangs,image\n1,000001.jpg", IMAGES, "an image first"),
        ("Bangs Mustache Bald Male Young\n000001 1 ? 1 1 1\n000002 1 1 1 1 1", IMAGES, "line 2: expected"),
        ("just words", IMAGES, "no rows"),
    ],
)
def test_nothing_is_misread_in_silence(read, text, images, message):
    with pytest.raises(OccrayError, match=message):
        read(text, images)


@given(st.lists(st.sampled_from(["000001.jpg", "Bangs", "1", "-1", "x", " ", ",", '"', "\n", "\t"]), max_size=25))
def test_any_text_gives_labels_or_a_message(read, pieces):
    try:
        matched = read("".join(pieces))
    except OccrayError:
        return
    assert set(matched["Bangs"]) <= {-1, 0, 1}


def test_given_labels_win_and_predictions_fill_the_gaps(store, tmp_path):
    copy = Store(shutil.copytree(store.path, tmp_path / "store"))
    assert (read_attributes(copy) == -1).all()
    write_given(copy.path, {"Eyeglasses": np.resize([1, 0, -1, -1], 320), "Smiling": np.ones(320)})
    write_predicted(copy.path, np.resize(np.float32([0.1, 0.9, 0.51, 0.49]), (5, 320)).T)
    assert read_attributes(copy)[:4, :2].T.tolist() == [[0, 1, 1, 0], [1, 0, 1, 0]]
    assert read_attributes(copy, predicted=False)[:4, :2].T.tolist() == [[-1] * 4, [1, 0, -1, -1]]
    line = imbalance_table(read_attributes(copy, predicted=False)).splitlines()[2]
    assert line.split() == ["Eyeglasses", "80", "80", "160", "1.0", ":", "1"]


@needs_shared
def test_the_real_files():
    (celeba,) = read_attribute_files([SHARED / "data/celeba/list_attr_celeba.txt"])
    matched = match_attributes([celeba], [f"faces/someone/{image}" for image in celeba.images])
    assert (len(matched), np.max([matched[name] for name in OCCLUDING], axis=0).sum()) == (40, 6310)
    vgg = read_attribute_files([SHARED / "data/formats/vggface2"])
    assert set(match_attributes(vgg, vgg[0].images)) == {"Mustache", "Wearing_Hat", "Eyeglasses"}
