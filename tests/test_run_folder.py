from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from occray.errors import OccrayError
from occray.run_folder import RunFolder
from tests.helpers import records, tiny


@pytest.fixture
def run(store, tmp_path):
    """Stopped after step 15, with a checkpoint at step 10."""
    run = RunFolder(tmp_path / "run")
    with run.claimed(tiny(), store):
        for step in (5, 10, 15):
            run.append_record({"step": step, "loss": 1.0})
        run.checkpoints.folder.mkdir()
        (run.checkpoints.folder / "step-00000010.safetensors").touch()
    return run


def test_resuming_drops_records_past_the_checkpoint_and_a_torn_line(run, store):
    with run.metrics.open("a") as file:
        file.write('{"step": 20, "lo')
    with run.claimed(tiny(train__workers=2), store):
        assert [record["step"] for record in records(run.path)] == [5, 10]


@pytest.mark.parametrize(
    ("settings", "message"),
    [(tiny(seed=1), "seed was 0 and is now 1"), (tiny("hybrid"), "recipe was bfl"), (tiny(train__epochs=9), "epochs")],
)
def test_other_settings_are_refused_and_change_nothing(run, store, settings, message):
    before = run.config.read_text(), run.metrics.read_text()
    with pytest.raises(OccrayError, match=message), run.claimed(settings, store):
        pass
    assert (run.config.read_text(), run.metrics.read_text()) == before


def test_other_faces_are_refused(run, store):
    other = SimpleNamespace(path=store.path, manifest=replace(store.manifest, fingerprint="other"))
    with pytest.raises(OccrayError, match="other faces"), run.claimed(tiny(), other):
        pass


def test_other_attribute_labels_are_refused(run, store):
    with pytest.raises(OccrayError, match="labels have changed"), run.claimed(tiny(), store, np.ones((320, 5))):
        pass


def test_two_commands_cannot_hold_one_run(run, store):
    with run.claimed(tiny(), store), pytest.raises(OccrayError, match="another command"), run.claimed(tiny(), store):
        pass


def test_somebody_elses_files_are_not_overwritten(store, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(OccrayError, match="not a run of occray"), RunFolder(tmp_path).claimed(tiny(), store):
        pass
    assert (tmp_path / "config.yaml").read_text() == "mine"
