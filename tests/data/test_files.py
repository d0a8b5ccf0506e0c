import os
import pickle
import tarfile
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from occray.data.files import MAX_FILE_BYTES, UnreadableImageError, open_tree
from occray.errors import OccrayError
from tests.data.formats import ARCHIVES, write_folder, write_tar, write_zip

FILES = {f"set/{person}/{number}.jpg": bytes(range(256)) * number for person in ("ann", "李 娜") for number in (3, 4)}
NAMES = st.lists(st.text("aZ 0é李-=", min_size=1, max_size=60), min_size=1, max_size=4).map("/".join)


def contents(path):
    tree = open_tree(path)
    names = tree.listing()
    tree = pickle.loads(pickle.dumps(tree))  # as a worker gets it
    return {name: tree.read(name) for name in names}


@given(kind=st.sampled_from(list(ARCHIVES)), files=st.dictionaries(NAMES, st.binary(max_size=1100), min_size=1))
def test_an_archive_gives_back_what_pythons_writers_put_in(kind, files, tmp_path_factory):
    assert contents(ARCHIVES[kind](tmp_path_factory.getbasetemp() / "no-suffix", files)) == files


def test_zip64(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    assert b"PK\6\6" in write_zip(tmp_path / "a.zip", FILES).read_bytes()
    assert contents(tmp_path / "a.zip") == FILES


@pytest.mark.parametrize(
    ("stored", "name"), [(b"ab\\1.jpg", "ab/1.jpg"), ("表/1.jpg".encode("shift-jis"), "\udc95\\/1.jpg")]
)
def test_a_backslash_parts_folders_unless_it_is_half_of_a_letter(stored, name, tmp_path):
    file = write_zip(tmp_path / "a.zip", {"ab/1.jpg": b"face"})
    file.write_bytes(file.read_bytes().replace(b"ab/1.jpg", stored))
    assert contents(file) == {name: b"face"}


def test_ustars_long_names(tmp_path):
    files = {f"{'a' * 90}/{'b' * 90}.jpg": b"face"}
    assert contents(write_tar(tmp_path / "a.tar", files, tarfile.USTAR_FORMAT)) == files


def test_a_tars_links_stand_for_their_files(tmp_path):
    folder = write_folder(tmp_path / "set", {"a/1.jpg": b"face"})
    os.link(folder / "a/1.jpg", folder / "a/2.jpg")
    (folder / "3.jpg").symlink_to("a/1.jpg")
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.add(folder, ".")
    assert contents(tmp_path / "a.tar") == contents(folder) == dict.fromkeys(["3.jpg", "a/1.jpg", "a/2.jpg"], b"face")


@pytest.mark.parametrize("kind", ["folder", *ARCHIVES])
def test_litter_is_hidden_and_a_path_may_go_inside(kind, tmp_path):
    litter = dict.fromkeys(["__MACOSX/set/ann/3.jpg", "set/.DS_Store", "set/ann/._3.jpg", "set/ann/Thumbs.db"], b"x")
    path = ARCHIVES.get(kind, write_folder)(tmp_path / kind, FILES | litter)
    assert contents(path) == FILES
    assert list(contents(path / "set/ann")) == ["3.jpg", "4.jpg"]


@pytest.mark.parametrize("kind", ARCHIVES)
def test_a_cut_archive_says_where(kind, tmp_path):
    archive = ARCHIVES[kind](tmp_path / kind, FILES)
    archive.write_bytes(archive.read_bytes()[: archive.stat().st_size // 3])
    with pytest.raises(OccrayError, match=f"{kind} is damaged at byte"):
        contents(archive)


def test_a_damaged_member_of_a_zip_is_named(tmp_path):
    whole = write_zip(tmp_path / "a.zip", FILES).read_bytes()
    (tmp_path / "a.zip").write_bytes(whole[:500] + bytes(50) + whole[550:])
    with pytest.raises(OccrayError, match=r"damaged in 'set/ann/3.jpg', at byte 0 \(a wrong checksum"):
        contents(tmp_path / "a.zip")


@pytest.mark.parametrize("name", [b"ann/4.jpx", b"ann/..jpg", b"ann/4.jp/"])
def test_damage_to_a_name_cannot_hide_an_image(name, tmp_path):
    before, _, after = write_zip(tmp_path / "a.zip", FILES).read_bytes().rpartition(b"ann/4.jpg")
    (tmp_path / "a.zip").write_bytes(before + name + after)
    with pytest.raises(OccrayError, match="damaged at byte"):
        open_tree(tmp_path / "a.zip").listing()


def test_a_huge_file_is_not_read(tmp_path):
    (tmp_path / "a.jpg").touch()
    os.truncate(tmp_path / "a.jpg", MAX_FILE_BYTES + 1)
    with pytest.raises(UnreadableImageError, match="larger than 64 MiB"):
        contents(tmp_path)
