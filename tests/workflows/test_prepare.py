import json
import shutil

import pytest

import occray
from occray.errors import OccrayError
from occray.workflows import prepare as workflow

pytestmark = pytest.mark.usefixtures("ray_cluster")


def test_bad_images_are_listed_and_the_rest_are_stored(people, store, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(workflow, "LEAST_SHARD_IMAGES", 50)
    source = shutil.copytree(people, tmp_path / "source")
    (source / "a_ghost").mkdir()
    (source / "a_ghost/empty.jpg").touch()
    (source / "person_0003/cut.jpg").write_bytes((source / "person_0003/person_0003_0001.jpg").read_bytes()[:1500])

    occray.prepare(source, tmp_path / "store")
    manifest = json.loads((tmp_path / "store/manifest.json").read_text())
    assert [manifest[key] for key in ("format_version", "images", "identities", "rejected")] == [1, 320, 40, 2]
    rejected = [json.loads(line) for line in (tmp_path / "store/rejected.jsonl").read_text().splitlines()]
    assert [(each["path"], each["reason"][:7]) for each in rejected] == [
        ("a_ghost/empty.jpg", "empty f"),
        ("person_0003/cut.jpg", "damaged"),
    ]
    assert "person_0003/cut.jpg" in capsys.readouterr().out
    assert workflow.Store(tmp_path / "store").table("index.arrow") == store.table("index.arrow")

    assert occray.prepare(source, tmp_path / "store").images == 320
    with pytest.raises(OccrayError, match="store of other files"):
        occray.prepare(people, tmp_path / "store")
    with pytest.raises(OccrayError, match="is not a store"):
        occray.prepare(people, source)


def test_a_failure_publishes_nothing(tmp_path):
    for person in "ab":
        (tmp_path / "source" / person).mkdir(parents=True)
        (tmp_path / "source" / person / "1.jpg").write_text("not a picture")
    with pytest.raises(OccrayError, match="2 images were rejected"):
        occray.prepare(tmp_path / "source", tmp_path / "store")
    assert [entry.name for entry in tmp_path.iterdir()] == ["source"]
