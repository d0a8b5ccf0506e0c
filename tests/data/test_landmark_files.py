import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from occray.data.alignment import TEMPLATE
from occray.data.landmark_files import read_landmarks
from occray.errors import OccrayError

IMAGES = ["train/n01/0001_01.jpg", "train/n01/0002_01.jpg", "train/n02/0001_01.jpg"]
POINTS = np.float32([TEMPLATE, TEMPLATE * 2]).round(1)
HEADER = ["NAME_ID", *(f"P{point}{axis}" for point in range(1, 6) for axis in "XY")]


@given(
    marks=st.sampled_from([(" ", "."), ("\t", "."), (",", "."), (";", "."), (";", ","), ("\t", ",")]),
    newline=st.sampled_from(["\n", "\r\n", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    title=st.sampled_from([[], ["2"], ["Landmarks, version 2"]]),
    header=st.sampled_from([[], [HEADER], [HEADER[1:]]]),
    name=st.sampled_from(["{}", '"{}"', "{}.jpg", "{}.JPG"]),
    score=st.sampled_from([[], ["1"]]),
)
def test_landmarks_read_the_same_however_they_are_saved(
    marks, newline, encoding, title, header, name, score, tmp_path_factory
):
    separator, decimal = marks
    numbers = [[f"{number:.1f}".replace(".", decimal) for number in face.ravel()] for face in POINTS]
    rows = [[name.format("n02/0001_01"), *numbers[1], *score], [name.format("n01/0001_01"), *numbers[0], *score]]
    file = tmp_path_factory.getbasetemp() / "landmarks.csv"
    file.write_bytes(newline.join([*title, *map(separator.join, header + rows)]).encode(encoding))
    np.testing.assert_allclose(read_landmarks(file).of(IMAGES), [POINTS[0], np.full((5, 2), np.nan), POINTS[1]])


@pytest.mark.parametrize(
    ("numbers", "message"),
    [
        (TEMPLATE.T.ravel(), "do not have the shape of faces"),
        (TEMPLATE[:, ::-1].ravel(), "do not have the shape of faces"),
        (TEMPLATE.ravel() / 112, "give them in pixels"),
        ([10, 20, 80, 90], "ten numbers"),
    ],
    ids=["all x first", "y before x", "shares", "boxes"],
)
def test_other_numbers_are_not_taken_for_landmarks(numbers, message, tmp_path):
    (tmp_path / "points.txt").write_text(f"n01/0001_01 {' '.join(map(str, numbers))}\n")
    with pytest.raises(OccrayError, match=message):
        read_landmarks(tmp_path / "points.txt")


@pytest.mark.parametrize("cell", ["", "NaN", "#N/A", "about 38"])
def test_a_faulty_first_row_is_not_taken_for_a_title(cell, tmp_path):
    numbers = list(map(str, TEMPLATE.ravel()))
    rows = [HEADER, ["n01/0001_01", cell, *numbers[1:]], ["n01/0002_01", *numbers]]
    (tmp_path / "points.csv").write_text("\n".join(map(",".join, rows)))
    with pytest.raises(OccrayError, match="line 2: expected"):
        read_landmarks(tmp_path / "points.csv")
