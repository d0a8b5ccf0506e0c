import subprocess
import sys
from functools import partial

import pytest

import occray
from occray.bench.isolated import isolated
from occray.bench.made_sources import KINDS, make_source
from occray.errors import OccrayError
from tests.data.formats import faces_of


@pytest.mark.parametrize("kind", KINDS)
def test_a_made_source_has_as_many_distinct_faces_as_asked(kind, store, tmp_path):
    make_source(tmp_path / "source", kind, [face for _, face in faces_of(store)[:3]], 50)
    manifest = occray.prepare(tmp_path / "source", tmp_path / "store")
    assert (manifest.images, manifest.identities, manifest.duplicates) == (50, 3, 0)


def test_the_memory_of_a_process_below_the_work_is_seen():
    hold = "import time; held = b'x' * 300_000_000; time.sleep(0.7)"
    status, gigabytes = isolated(partial(subprocess.call, [sys.executable, "-c", hold]))
    assert status == 0
    assert 0.3 <= gigabytes < 0.4


@pytest.mark.parametrize(("options", "message"), [({"kind": "zipp"}, "'zip'"), ({"faces": [10**13]}, "has room")])
def test_a_run_that_cannot_work_is_refused(options, message, store):
    with pytest.raises(OccrayError, match=message):
        occray.bench_prepare(store.path, **options)


def test_a_whole_run_gives_figures_and_keeps_only_the_source(store, tmp_path):
    (result,) = occray.bench_prepare(store.path, faces=[100], keep=tmp_path)
    assert result["faces_per_second"] * result["seconds"] == pytest.approx(100)
    assert min(result.values()) > 0
    assert [entry.name[:8] for entry in tmp_path.iterdir()] == ["zip-100-"]
