import csv
import hashlib
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from occray.data.sources import open_source, open_sources
from occray.data.sources.folders import identity_folders
from occray.data.sources.recordio import MAGIC
from occray.data.store import IDENTITIES
from occray.errors import OccrayError
from tests.data.formats import ARCHIVES, faces_of, records_of, write_folder, write_parquet, write_recordio, write_zip
from tests.helpers import SHARED, needs_shared, store_without_ray

FILES = {"ann/1.jpg": b"one", "ann/2.jpg": b"two", "bob/3.jpg": b"three"}
EXPECTED = [("ann", b"one"), ("ann", b"two"), ("bob", b"three")]


def labelled(path):
    return [(record.identity, record.content) for record in records_of(path)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("source"), FILES)


@pytest.mark.parametrize("wrapper", ["", "faces/", "data/train/"])
def test_wrapper_folders_make_no_difference(wrapper):
    names = [wrapper + name for name in ("7/a.jpg", "7/B.JPG", "7/old/c.png", "Zoë Ng/a.jpg", "x.jpg")]
    assert identity_folders(Path("root"), names) == ["7", "7", "7", "Zoë Ng", ""]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.txt"], "no images"),
        (["faces.zip"], "give the archive 'faces.zip' itself"),
        (["a.jpg", "b.jpg"], "in one folder"),
        (["only/a.jpg", "only/b.jpg"], "in one folder"),
        (["train/ann/a.jpg", "train/bob/a.jpg", "test/cy/a.jpg"], "either could be the identity"),
        (["train.rec", "test.rec"], "several sets"),
        (["train-0.parquet", "test-0.parquet"], "several sets"),
        (["train.rec", "ann/a.jpg", "bob/a.jpg"], "both folders of images and"),
    ],
)
def test_unclear_layouts_are_refused(names, message, tmp_path):
    with pytest.raises(OccrayError, match=message):
        open_source(write_folder(tmp_path, dict.fromkeys(names, b"")))


@pytest.mark.parametrize("kind", ["deflated.zip", "gnu.tar", "pax.tar.gz", "faces.parquet"])
def test_every_container_gives_the_same_store(kind, people, store, tmp_path):
    files = {f"set/{file.relative_to(people)}": file.read_bytes() for file in sorted(people.glob("*/*"))}
    source = ARCHIVES.get(kind, write_parquet)(tmp_path / kind, files)
    assert faces_of(store_without_ray(source, tmp_path / "store")) == faces_of(store)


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


@needs_shared
@pytest.mark.parametrize("indexed", [True, False])
@pytest.mark.parametrize("layout", ["classic", "flat"])
def test_mxnets_files_give_the_expected_images_and_groups(layout, indexed, tmp_path):
    source = SHARED / f"data/formats/recordio-{layout}"
    store = store_without_ray(source if indexed else Path(shutil.copy(source / "train.rec", tmp_path)), tmp_path / "s")
    with (SHARED / "data/formats/recordio-expected.csv").open() as file:
        expected = list(csv.DictReader(file))
    assert [hashlib.sha256(face).hexdigest() for _, face in faces_of(store)] == [row["sha256"] for row in expected]
    assert store.identity.tolist() == [int(row["identity"]) for row in expected]
    assert (store.manifest.images, store.manifest.identities, store.manifest.rejected) == (48, 8, 0)


@given(
    images=st.lists(
        st.tuples(st.integers(0, 2**24), st.lists(st.just(MAGIC) | st.binary(min_size=1), min_size=1).map(b"".join)),
        min_size=1,
    ),
    classic=st.booleans(),
    indexed=st.booleans(),
)
def test_recordio_gives_back_any_payload(images, classic, indexed, folder):
    file = write_recordio(folder.with_name("train.rec"), images, classic, indexed)
    assert labelled(file) == [(str(label), content) for label, content in images]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda whole: whole[:-6], r"byte 72 \(a record that is cut short"),
        (lambda whole: whole[:72], r"byte 72 \(it ends here, but train.idx goes on"),
        (lambda whole: whole[:36] + b"?" + whole[37:], r"byte 36 \(no record begins here"),
        (lambda whole: whole + whole[:36], r"byte 108 \(bytes that train.idx does not list"),
        (lambda whole: whole[:12] + np.float32(0.5).tobytes() + whole[16:], r"byte 0 \(the label 0.5"),
    ],
)
def test_a_damaged_rec_says_where(damage, message, tmp_path):
    file = write_recordio(tmp_path / "train.rec", [(0, b"face")] * 3)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(OccrayError, match=message):
        records_of(file)


@given(
    separator=st.sampled_from([" ", "\t", ",", ";", ", ", "|"]),
    newline=st.sampled_from(["\n", "\r\n", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    title=st.sampled_from([[], ["3"], ["My faces, from 2024"]]),
    header=st.sampled_from([[], [("path", "identity")], [("Image", "Label")]]),
    order=st.sampled_from([1, -1]),
    slash=st.sampled_from("/\\"),
    quote=st.sampled_from(["", '"']),
)
def test_a_list_reads_the_same_however_it_is_saved(
    folder, separator, newline, encoding, title, header, order, slash, quote
):
    rows = [*header, *((name.replace("/", slash), name[:3]) for name in FILES)]
    lines = [separator.join(quote + cell + quote for cell in row[::order]) for row in rows]
    (folder / "list.txt").write_bytes(newline.join([*title, *lines, ""]).encode(encoding))
    assert labelled(folder / "list.txt") == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ann/1.jpg,a,b\n", "2 columns beside the image"),
        ("ann/1.jpg a\nann/2.jpg\n", "line 2: expected"),
        ("ann/1.jpg a\nann/1.jpg b\n", "both to 'a' and to 'b'"),
        ("5\nann/1.jpg a\n", "counts 5 rows but has 1"),
        ("path,label,name\nann/1.jpg,0,a\n", "either could be the identity"),
        ("other.jpg a\n", "names none of the images"),
        ("just words\n", "no rows"),
    ],
)
def test_an_unclear_list_is_refused(text, message, folder):
    (folder / "list.txt").write_text(text)
    with pytest.raises(OccrayError, match=message):
        open_source(folder / "list.txt")


def test_names_that_look_the_same_are_one_identity(folder):
    (folder / "list.txt").write_text("ann/1.jpg,Zoë Ng\nann/2.jpg,Zoe\u0308\xa0Ng\nbob/3.jpg,4.0\n", "utf-8")
    assert [identity for identity, _ in labelled(folder / "list.txt")] == ["Zoë Ng", "Zoë Ng", "4"]


def test_a_listed_image_that_is_missing_is_named(folder):
    (folder / "list.txt").write_text("ann/1.jpg 1\nann/9.jpg 1\n")
    assert [(each.path, each.fault) for each in records_of(folder / "list.txt")][1] == ("ann/9.jpg", "no such file")


@pytest.mark.parametrize("place", ["identity_CelebA.txt", "Anno/identity_CelebA.txt", "Img/identity_CelebA.txt"])
@pytest.mark.parametrize("write", [write_folder, write_zip])
def test_celebas_identity_file_is_found(place, write, tmp_path):
    (tmp_path / "Img").mkdir()
    write_folder(tmp_path, {place: b"1.jpg ann\r\n2.jpg ann\r\n3.jpg bob\r\n"})
    source = write(tmp_path / "Img/img_align", {name[4:]: content for name, content in FILES.items()})
    assert labelled(source) == EXPECTED


def test_parquet_shards_are_one_set_with_hugging_faces_class_names(tmp_path):
    about = {"huggingface": json.dumps({"info": {"features": {"label": {"names": ["ann", "bob"]}}}})}
    table = pa.table({"id": [7, 8, 9], "image": list(FILES.values()), "label": [0, 0, 1]}, metadata=about)
    shards = [tmp_path / f"train-0000{number}-of-00002.parquet" for number in range(2)]
    pq.write_table(table[:1], shards[0])
    pq.write_table(table[1:], shards[1])
    assert labelled(tmp_path) == EXPECTED
    assert open_sources(shards)[""].identities() == {"ann", "bob"}


@given(group=st.integers(1, 200), first=st.integers(0, 199), length=st.integers(1, 200))
def test_any_range_of_parquet_gives_its_rows(group, first, length, folder):
    files = {f"a/{row}.jpg": bytes([row]) for row in range(200)}
    source = open_source(write_parquet(folder.with_name("rows.parquet"), files, row_group_size=group))
    rows = range(200)[first : first + length]
    assert [(each.row, each.content[0]) for each in source.records(rows)] == [(row, row) for row in rows]


def test_a_parquet_footer_that_would_lose_rows_is_refused(tmp_path):
    whole = write_parquet(tmp_path / "a.parquet", FILES).read_bytes()
    before, _, after = whole.rpartition(b"\x16\x06\x26")  # in Thrift, the row group's count of 3
    (tmp_path / "a.parquet").write_bytes(before + b"\x16\x04\x26" + after)
    with pytest.raises(OccrayError, match=r"damaged in its footer.*counts of rows"):
        open_source(tmp_path / "a.parquet")


def test_parquet_without_labels_names_its_columns(tmp_path):
    pq.write_table(pa.table({"image": [b"x"], "age": [3]}), tmp_path / "a.parquet")
    with pytest.raises(OccrayError, match=r"has the columns \['image', 'age'\]"):
        open_source(tmp_path / "a.parquet")
