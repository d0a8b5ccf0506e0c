import pytest

from tests.data.fuzzing import READERS, fuzz


@pytest.mark.parametrize("reader", READERS)
def test_a_damaged_file_is_read_right_or_refused_in_one_line(reader, tmp_path):
    assert fuzz(reader, 150, tmp_path)["refused"]
