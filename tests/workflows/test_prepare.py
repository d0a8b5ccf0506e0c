import json
import shutil

import numpy as np
import pytest

import occray
from occray.cli import main
from occray.data import parts
from occray.data.cache import open_store
from occray.data.images import decode
from occray.data.store import DUPLICATES, INDEX, REJECTED, Store
from occray.data.summary import listed
from occray.errors import OccrayError
from occray.workflows import prepare as workflow
from tests.data.formats import faces_of, write_folder, write_recordio, write_tar
from tests.helpers import encode, needs_detector, photo_of


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_CROPS", 100)


@pytest.fixture(scope="module")
def files(people):
    return {str(file.relative_to(people)): file.read_bytes() for file in sorted(people.glob("*/*"))}


@pytest.fixture(scope="module")
def photos(files, tmp_path_factory):
    """Eight faces inside larger photos, with VGGFace2's list of landmarks for all but the last."""
    made = {name: photo_of(decode(files[name])) for name in list(files)[:32:4]}
    folder = write_folder(tmp_path_factory.mktemp("photos"), {name: encode(photo) for name, (photo, _) in made.items()})
    rows = [",".join([name.removesuffix(".jpg"), *map(str, points.ravel())]) for name, (_, points) in made.items()]
    (folder / "landmarks.csv").write_text("\n".join(rows[:-1]))
    return folder


def test_bad_images_are_listed_and_the_rest_are_stored(people, files, store, tmp_path, capsys):
    face = files["person_0003/person_0003_0001.jpg"]
    bad = {"a_ghost/empty.jpg": b"", "loose.jpg": face, "person_0003/cut.jpg": face[:1500]}
    source = write_folder(tmp_path / "source", files | bad | {"notes.txt": b""})

    occray.prepare(source, tmp_path / "store")
    manifest = json.loads((tmp_path / "store/manifest.json").read_text())
    assert [manifest[key] for key in ("format_version", "images", "identities", "rejected")] == [1, 320, 40, 3]
    rejected = list(listed(Store(tmp_path / "store"), REJECTED))
    assert [each["path"] for each in rejected] == list(bad)
    assert [each["reason"].split(":")[0] for each in rejected] == ["empty file", "it has no identity", "damaged image"]
    assert "person_0003/cut.jpg" in capsys.readouterr().out
    assert Store(tmp_path / "store").table(INDEX) == store.table(INDEX)

    assert occray.prepare(source, tmp_path / "store").images == 320
    with pytest.raises(OccrayError, match="store of other files"):
        occray.prepare(people, tmp_path / "store")
    with pytest.raises(OccrayError, match="is not a store"):
        occray.prepare(people, source)
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["source", "store"]


def test_a_failure_publishes_nothing(tmp_path):
    source = write_folder(tmp_path / "source", {"a/1.jpg": b"not a picture", "b/1.jpg": b"nor this"})
    with pytest.raises(OccrayError, match="2 images were rejected"):
        occray.prepare(source, tmp_path / "store")
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.usefixtures("ray_cluster")
def test_rays_workers_merge_sources_and_keep_their_identities_apart(files, store, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(workflow, "SECONDS_WORTH_RAY", 0)
    faces = list(files.values())
    numbered = {f"{row // 8}/{row}.jpg": face for row, face in enumerate(faces[:16])}
    sources = [
        write_tar(tmp_path / "a.tar.gz", numbered, gzipped=True),
        write_recordio(tmp_path / "b.rec", [(row // 8, face) for row, face in enumerate([*faces[16:], faces[0]])]),
    ]
    occray.prepare(sources, tmp_path / "store")
    merged = Store(tmp_path / "store")
    expected = [(f"a.tar.gz/{row // 8}", face) for row, face in enumerate(faces[:16])]
    expected += [(f"b.rec/{row // 8}", face) for row, face in enumerate([*faces[16:], faces[0]])]
    assert sorted(faces_of(merged)) == sorted(expected)
    assert [each["identities"] for each in listed(merged, DUPLICATES)] == [["a.tar.gz/0", "b.rec/38"]]
    assert "kept as separate identities: 2" in capsys.readouterr().out

    sources[1].write_bytes(sources[1].read_bytes()[:-100])
    with pytest.raises(OccrayError, match=r"b\.rec is damaged at byte"):
        occray.prepare(sources, tmp_path / "other")


def test_an_interrupted_command_resumes_and_notices_changes(files, store, tmp_path, monkeypatch):
    source, written, write = write_folder(tmp_path / "source", files), [], parts.Preparation.write

    def write_two_parts(work, workspace, part):
        if len(written) == 2:
            raise KeyboardInterrupt
        written.append(part.rows.start)
        write(work, workspace, part)

    def attempt():
        written.clear()
        try:
            occray.prepare(source, tmp_path / "store")
        except KeyboardInterrupt:
            assert not (tmp_path / "store").exists()
        return written

    monkeypatch.setattr(parts.Preparation, "write", write_two_parts)
    first, *_ = files
    (source / first).write_bytes(b"")
    assert attempt() == [0, 100]
    (source / first).write_bytes(files[first])
    assert attempt() == [0, 100]
    assert attempt() == [200, 300]
    assert faces_of(Store(tmp_path / "store")) == faces_of(store)


def test_large_crops_make_smaller_parts(files, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", sum(map(len, files.values())) // 8 + 1)
    assert occray.prepare(write_folder(tmp_path / "source", files), tmp_path / "store").shard_images == [40] * 8


@pytest.mark.parametrize(
    "text",
    [
        "person_0001\nperson_0002\nsomeone_else\n",
        "\ufeffTest people\r\n\r\nPerson 0001\r\nPerson 0002\r\n",
        "faces;identity\n# a comment;person_0005\n#N/A;person_0001\n8;person_0002\n",
        "2\nperson_0001\t8\nperson_0002\t8\n",
    ],
)
def test_listed_identities_are_left_out(text, people, store, tmp_path):
    (tmp_path / "test.txt").write_text(text)
    occray.prepare(people, tmp_path / "store", exclude=tmp_path / "test.txt")
    assert faces_of(Store(tmp_path / "store")) == faces_of(store)[:8] + faces_of(store)[24:]


def test_a_test_set_itself_says_whom_to_leave_out(people, tmp_path):
    test_set = write_folder(tmp_path / "test", {"person_0001/a.jpg": b"", "other/a.jpg": b""})
    assert occray.prepare(people, tmp_path / "store", exclude=test_set).identities == 39
    shutil.move(test_set / "person_0001", test_set / "another")
    with pytest.raises(OccrayError, match="names none of the identities"):
        occray.prepare(people, tmp_path / "other", exclude=test_set)


def test_a_flat_folder_takes_its_identities_from_a_list(files, store, tmp_path):
    flat = write_folder(tmp_path / "flat", {name.split("/")[1]: face for name, face in files.items()})
    (tmp_path / "who.csv").write_text("".join(name.replace("/", ",") + "\n" for name in files))
    main(["prepare", str(flat), str(tmp_path / "store"), "--identities", str(tmp_path / "who.csv")])
    assert faces_of(Store(tmp_path / "store")) == faces_of(store)


def test_photos_are_refused_until_landmarks_align_them(photos, files, tmp_path):
    with pytest.raises(OccrayError, match=r"holds photos.*360×360 pixels; add --align"):
        occray.prepare(photos, tmp_path / "store")
    manifest = occray.prepare(photos, tmp_path / "store", landmarks=photos / "landmarks.csv")
    assert (manifest.images, manifest.rejected, manifest.image_size) == (7, 1, 112)
    aligned = Store(tmp_path / "store")
    for path, (_, face) in zip(aligned.table(INDEX)["path"].to_pylist(), faces_of(aligned), strict=True):
        assert np.abs(np.asarray(decode(face), int) - decode(files[path]))[4:-4, 4:-4].mean() < 4


@needs_detector
def test_the_detector_rejects_by_name_a_photo_without_a_face(photos, tmp_path):
    source = shutil.copytree(photos, tmp_path / "source")
    (source / "person_0000/wall.png").write_bytes(encode(np.full((300, 400, 3), 200, np.uint8)))
    assert occray.prepare(source, tmp_path / "store", align=True).image_size == 112
    assert {"path": "person_0000/wall.png", "reason": "no face found"} in listed(Store(tmp_path / "store"), REJECTED)


def test_a_store_in_s3_is_prepared_inspected_and_recognised(people, store, bucket, capsys):
    assert occray.prepare(people, str(bucket)).fingerprint == store.manifest.fingerprint
    assert faces_of(open_store(bucket)) == faces_of(store)
    assert occray.inspect(str(bucket), sheet=False)["images"] == 320
    occray.prepare(people, str(bucket))
    assert f"{bucket} already holds these 320 faces" in capsys.readouterr().out
