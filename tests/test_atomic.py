import pytest

from occray.atomic import published, write_text
from occray.errors import OccrayError


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_text(tmp_path / "file", "old")
    with pytest.raises(ZeroDivisionError), published(tmp_path / "file") as draft:
        draft.write_text(str(draft.write_text("half") / 0))
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("file", "old")]


def test_what_a_crash_left_does_not_reach_the_result(tmp_path):
    (tmp_path / ".store.partial/store").mkdir(parents=True)
    (tmp_path / ".store.partial/store/stale").touch()
    with published(tmp_path / "store") as draft:
        draft.mkdir()
        (draft / "fresh").touch()
        assert not (tmp_path / "store").exists()
    assert sorted(file.name for file in tmp_path.rglob("*")) == ["fresh", "store"]


def test_a_second_writer_is_refused_and_does_no_harm(tmp_path):
    with published(tmp_path / "file") as draft:
        draft.write_text("first")
        with pytest.raises(OccrayError, match="another command"):
            write_text(tmp_path / "file", "second")
    assert (tmp_path / "file").read_text() == "first"
