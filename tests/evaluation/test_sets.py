import pickle
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from occray.data.alignment import TEMPLATE
from occray.data.files import open_tree
from occray.data.images import decode
from occray.errors import OccrayError
from occray.evaluation.sets.bin_file import read_bin
from occray.evaluation.sets.cfp import read_cfp
from occray.evaluation.sets.face_table import read_face_table
from occray.evaluation.sets.ijb import read_ijb
from tests.evaluation.helpers import write_ijb
from tests.helpers import SHARED, needs_shared

SIDES = [b"\xff\x00a", b"b", b"\xff\x00a", b"c"]
RESAVED = {
    "as is": lambda text: text,
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "semicolons": lambda text: text.replace(",", ";").replace(" ", ";"),
    "tabs": lambda text: text.replace(",", "\t").replace(" ", "\t"),
    "title and gaps": lambda text: "Exported list\n\n" + text.replace("\n", "\n\n"),
    "upper case": str.upper,
}
resaved = pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
scraps = st.lists(st.sampled_from([*'012,; \t\n"-.', "0.jpg", "a/1.jpg", "yaw", "image", "nan", "9" * 30]), max_size=25)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("sets")


def bin_of(folder, content):
    (folder / "set.bin").write_bytes(content)
    pairs, images = read_bin(folder / "set.bin")
    return [images[face] for face in pairs.faces.ravel()], pairs.same.tolist()


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("image", [bytes, bytearray, lambda side: np.frombuffer(side, np.uint8).copy()[:, None]])
@pytest.mark.parametrize("labels", [list, np.array, lambda same: [*np.array(same)], lambda same: np.array(same, int)])
def test_a_bin_reads_the_same_however_it_was_pickled(protocol, image, labels, scratch):
    content = pickle.dumps([[*map(image, SIDES)], labels([True, False])], protocol)
    assert bin_of(scratch, content) == (SIDES, [True, False])


def test_a_bin_from_python_2(scratch):
    content = b"\x80\x02](U\x03\xff\x00aU\x01bU\x03\xff\x00aU\x01ce](\x88\x89e\x86."
    assert bin_of(scratch, content) == (SIDES, [True, False])


def test_nothing_in_a_bin_is_run(tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    with pytest.raises(OccrayError, match="nothing in it was run"):
        bin_of(tmp_path, pickle.dumps(([Touches()] * 4, [True, False])))
    assert not (tmp_path / "touched").exists()


@given(st.data())
def test_a_damaged_bin_gives_pairs_or_a_message(scratch, data):
    content = bytearray(pickle.dumps(([np.frombuffer(side, np.uint8) for side in SIDES], [True, False]), 4))
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    with suppress(OccrayError):
        sides, same = bin_of(scratch, content)
        assert len(sides) == 2 * len(same)
    with pytest.raises(OccrayError):
        bin_of(scratch, content[: data.draw(st.integers(0, 20))])


@needs_shared
def test_insightfaces_own_bin():
    pairs, images = read_bin(SHARED / "data/formats/small_lfw.bin")
    assert len(pairs) == 10
    assert {decode(image).size for image in images} == {(112, 112)}


def cfp_in(folder, resave=str, changes=None):
    texts = {
        "Pair_list_F.txt": "".join(f"{n} ../Data/Images/00{n}/frontal/01.jpg\n" for n in (1, 2)),
        "Pair_list_P.txt": "".join(f"{3 - n} ../Data/Images/00{n}/profile/01.jpg\n" for n in (1, 2)),
        **{"Split/FP/01/same.txt": "1,2\n", "Split/FP/01/diff.txt": "1,1\n"},
        **{"Split/FP/02/same.txt": "2,1\n2,1\n", "Split/FP/02/diff.txt": "2,2\n"},
    } | (changes or {})
    texts |= {f"../Data/Images/00{n}/{pose}/01.jpg": "" for n in (1, 2) for pose in ("frontal", "profile")}
    for name, text in texts.items():
        (folder / "Protocol" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "Protocol" / name).write_bytes(resave(text).encode())
    return read_cfp(tree := open_tree(folder), list(tree.listing()), "fp")


@resaved
def test_cfp_counts_from_one_into_each_poses_list_and_keeps_its_folds(resave, tmp_path):
    pairs, names = cfp_in(tmp_path, resave)
    sides = [" ".join(names[face][14:17] for face in pair) for pair in pairs.faces]
    assert sides == ["1/f 1/p", "1/f 2/p", "2/f 2/p", "2/f 2/p", "2/f 1/p"]
    assert (pairs.same.tolist(), pairs.fold.tolist()) == ([True, False, True, True, False], [0, 0, 1, 1, 1])


@pytest.mark.parametrize(
    ("text", "message"),
    [("1,3\n", "has no number 3"), ("1,2\n1\n", "line 2"), ("x,2\n1,2\n", "line 1"), ("", "no rows")],
)
def test_a_fault_in_cfp_is_named(text, message, tmp_path):
    with pytest.raises(OccrayError, match=message):
        cfp_in(tmp_path, changes={"Split/FP/01/same.txt": text})


@resaved
def test_ijbs_lists_read_the_same_however_they_were_saved(resave, tmp_path):
    write_ijb(tmp_path, [0, 0, 0, 1, 1], [TEMPLATE] * 5)
    for file in tmp_path.glob("meta/*"):
        file.write_bytes(resave(file.read_text()).encode())
    lists = read_ijb(tmp_path)
    assert (lists.template.tolist(), lists.medium.tolist()) == ([0, 1, 1, 2, 3], [0, 0, 1, 1, 2])
    assert np.array(lists.pairs).tolist() == [[0, 0, 2, 2], [1, 3, 1, 3], [1, 0, 0, 1]]
    assert np.array(lists.galleries).tolist() == [[[0], [0]], [[2], [1]]]
    assert np.array(lists.probes).tolist() == [[1, 3], [0, 1]]
    assert lists.landmarks[4] == pytest.approx(TEMPLATE)


def test_a_spoilt_first_row_of_ijb_is_not_taken_for_a_title(tmp_path):
    write_ijb(tmp_path, [0, 0, 1, 1], [TEMPLATE] * 4)
    (tmp_path / "meta/ijbc_template_pair_label.txt").write_text("NaN 1 1\n0 11 0\n10 11 1\n")
    with pytest.raises(OccrayError, match="NaN"):
        read_ijb(tmp_path)


@given(scraps, st.integers(0, 5))
def test_any_text_among_ijbs_lists_gives_lists_or_a_message(tmp_path_factory, pieces, number):
    write_ijb(folder := tmp_path_factory.mktemp("ijb"), [0, 0, 1, 1], [TEMPLATE] * 4)
    sorted(folder.glob("meta/*"))[number].write_text("".join(pieces))
    with suppress(OccrayError):
        lists = read_ijb(folder)
        assert len(lists.names) == len(lists.template) == len(lists.landmarks)


def table_of(folder, text, wanted=("Yaw",)):
    (folder / "table.csv").write_bytes(text.encode())
    return read_face_table(folder / "table.csv", list(wanted), ["a/0.jpg", "a/1.jpg", "b/2.jpg"])


@resaved
def test_a_table_of_images_or_of_people(resave, scratch):
    table = table_of(scratch, resave("subject,image,yaw\nx,b/2.jpg,+3.0e1\ny,a/0.jpg,-0.0\n"))
    assert (table.images, table.people, table.columns) == (["a/0.jpg", "b/2.jpg"], ["y", "x"], {"Yaw": ["0", "30"]})
    assert table_of(scratch, resave("who,yaw\nb,left\na,Right\n")).columns == {"Yaw": ["right", "right", "left"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,jaw\na/0.jpg,1", "did you mean 'jaw'"),
        ("image,yaw\na/0.jpg,1\na/7.jpg,1", "line 3: there is no image 'a/7.jpg'"),
        ("image,yaw\na/0.jpg,1\na/0.jpg,2", "twice"),
        ("image,yaw\na/0.jpg,1,5", "line 2: it has 3 cells"),
        ("who,yaw\na,1", "no row for the person 'b'"),
    ],
)
def test_a_fault_in_a_table_is_named(text, message, scratch):
    with pytest.raises(OccrayError, match=message):
        table_of(scratch, text)


@given(scraps)
def test_any_text_gives_a_table_or_a_message(scratch, pieces):
    with suppress(OccrayError):
        table = table_of(scratch, "image,yaw\n" + "".join(pieces))
        assert len(table.images) == len(table.columns["Yaw"])
