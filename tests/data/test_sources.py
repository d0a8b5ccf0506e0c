import os
import shutil
import zipfile
from pathlib import Path

import pytest

from occray.data.files import UnreadableImageError, open_tree
from occray.data.sources.folders import identity_folders
from occray.data.store import IDENTITIES
from occray.errors import OccrayError
from tests.helpers import store_without_ray


@pytest.mark.parametrize("wrapper", ["", "faces/", "data/train/"])
def test_wrapper_folders_make_no_difference(wrapper):
    names = [wrapper + name for name in ("7/a.jpg", "7/B.JPG", "7/old/c.png", "Zoë Ng/a.jpg", "7/notes.txt", "x.jpg")]
    source = identity_folders(Path("root"), names)
    assert list(source.identity_of.values()) == ["7", "7", "7", "Zoë Ng"]
    assert source.rejected == {wrapper + "x.jpg": "not in an identity folder"}
    assert source.other_files == 1


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.txt"], "no images"),
        (["a.jpg", "b.jpg"], "in one folder"),
        (["only/a.jpg", "only/b.jpg"], "in one folder"),
        (["train/ann/a.jpg", "train/bob/a.jpg", "test/cy/a.jpg"], "either could be the identity"),
    ],
)
def test_unclear_layouts_are_refused(names, message):
    with pytest.raises(OccrayError, match=message):
        identity_folders(Path("root"), names)


def test_a_zip_with_litter_gives_the_same_store_as_its_folder(people, store, tmp_path):
    archive = Path(shutil.make_archive(tmp_path / "faces", "zip", people.parent, people.name))
    with zipfile.ZipFile(archive, "a") as opened:
        for litter in ("__MACOSX/people/person_0000/a.jpg", "people/.DS_Store", "people/person_0000/._a.jpg"):
            opened.writestr(litter, "litter")
    assert store_without_ray(archive, tmp_path / "store").manifest == store.manifest


def test_a_cut_zip_is_refused_and_a_damaged_member_is_named(people, tmp_path):
    archive = Path(shutil.make_archive(tmp_path / "faces", "zip", people / "person_0000"))
    whole = archive.read_bytes()
    archive.write_bytes(whole[:-100])
    with pytest.raises(OccrayError, match="whole zip"):
        open_tree(archive)
    archive.write_bytes(whole[:500] + bytes(50) + whole[550:])
    with pytest.raises(UnreadableImageError, match="cannot be read"):
        open_tree(archive).read(zipfile.ZipFile(archive).namelist()[0])


def test_links_are_followed_and_odd_names_are_kept(people, tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    (source / "linked").symlink_to(people / "person_0000")
    (source / "loop").symlink_to(source)
    shutil.copytree(people / "person_0001", source / os.fsdecode(b"caf\xe9"))
    (source / os.fsdecode(b"caf\xe9") / "gone.jpg").symlink_to(tmp_path / "nowhere")
    store = store_without_ray(source, tmp_path / "store")
    assert (store.manifest.images, store.manifest.rejected) == (16, 1)
    assert store.table(IDENTITIES)["name"].to_pylist() == ["caf\\xe9", "linked"]
