import csv
import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from occray.errors import OccrayError
from occray.evaluation.sets.pair_list import read_pair_list
from tests.helpers import SHARED, needs_shared

PEOPLE = ["Ann_Lee", "Bob,_Jr", "Zoë Ng", "0042"]
IMAGES = [f"lfw/{person}/{person}_{photo:04}.jpg" for person in PEOPLE for photo in (1, 2, 3)]
ROWS = [["Ann_Lee", 1, 2], ["Bob,_Jr", 1, "Zoë Ng", 3], ["0042", 3, 1], ["Ann_Lee", 2, "0042", 2]]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    file = tmp_path_factory.mktemp("pairs") / "pairs.txt"

    def read(content, images=IMAGES):
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        pairs, names = read_pair_list(file, images)
        return [[names[face] for face in faces] for faces in pairs.faces], pairs.same.tolist(), pairs.fold.max() + 1

    return read


@given(
    separator=st.sampled_from("\t,; |"),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from([[], [["Pairs, exported in 2007"], []], [["name", "i", "name2", "j"]]]),
    header=st.sampled_from([[], [[2, 1]], [[2]], [[4]]]),
    padded=st.booleans(),
    case=st.sampled_from([str, str.upper, str.lower]),
)
def test_any_way_of_saving_gives_the_same_pairs(
    read, separator, newline, encoding, quoting, title, header, padded, case
):
    text = io.StringIO()
    rows = [row + [""] * (padded * (4 - len(row))) for row in title + header + ROWS]
    csv.writer(text, delimiter=separator, lineterminator=newline, quoting=quoting).writerows(rows)
    names, same, folds = read(case(text.getvalue()).encode(encoding))
    assert names == [[IMAGES[left], IMAGES[right]] for left, right in ((0, 1), (3, 8), (11, 9), (1, 10))]
    assert same == [True, False, True, False]
    assert folds == (2 if header == [[2, 1]] else 4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no line of"),
        ("Ann_Lee 1 2", "fewer than two pairs"),
        ("Ann_Lee 1 2\nAnn_Lee 9 0042 1", "line 2: there is no image 'Ann_Lee/Ann_Lee_0009"),
        ("Ann_Lee 1 2\nAnn_Lee 1\nAnn_Lee 1 0042 1", "line 2: 'Ann_Lee 1' is not"),
        ("Ann_Lee 1 x\nAnn_Lee 1 2\nAnn_Lee 1 0042 1", "line 1: 'Ann_Lee 1 x' is not"),
        ("10 300\nAnn_Lee 1 2\nAnn_Lee 1 0042 1", "does not fit the 2 pairs"),
        ("Ann_Lee 1 2".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_no_pair_is_skipped_in_silence(read, content, message):
    with pytest.raises(OccrayError, match=message):
        read(content)


def test_two_images_for_one_photo_are_an_error(read):
    with pytest.raises(OccrayError, match="could be"):
        read("Ann_Lee 1 2\nAnn_Lee 1 0042 1", [*IMAGES, "funneled/Ann_Lee/Ann_Lee_0002.png"])


@pytest.mark.parametrize("labels", [("1", "0"), ("True", "False"), ("1", "-1"), ("same", "diff")])
def test_a_list_of_paths_may_give_its_own_folds(read, labels):
    lines = [f"Ann_Lee\\Ann_Lee_0001.jpg,{IMAGES[9 * n + 1]},{labels[n]}" for n in (0, 1)]
    expected = [[IMAGES[0], IMAGES[1]], [IMAGES[0], IMAGES[10]]] * 3, [True, False] * 3
    assert read("\n".join(["left,right,label", *lines * 3])) == (*expected, 6)
    assert read("\n".join(f"{line},{fold}" for fold in (1, 2, 7) for line in lines)) == (*expected, 3)


@given(st.lists(st.sampled_from([*PEOPLE, "1", "2", "0", "²", " ", "\t", ",", '"', "\n", "\0"]), max_size=30))
def test_any_text_gives_pairs_or_a_message(read, pieces):
    try:
        names, same, _ = read("".join(pieces))
    except OccrayError:
        return
    assert same == [left.split("/")[1] == right.split("/")[1] for left, right in names]


@needs_shared
def test_lfw(read):
    lfw = SHARED / "data/lfw"
    names, same, folds = read((lfw / "pairs.txt").read_bytes(), zipfile.ZipFile(lfw / "lfw-112.zip").namelist())
    assert (same, folds) == (([True] * 300 + [False] * 300) * 10, 10)
    assert names[0] == ["lfw/Abel_Pacheco/Abel_Pacheco_0001.jpg", "lfw/Abel_Pacheco/Abel_Pacheco_0004.jpg"]
