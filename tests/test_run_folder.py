import pytest
import torch

from occray.errors import OccrayError
from occray.run_folder import RunFolder
from occray.run_folder.records import SCORE, RecordFollower, format_records
from occray.run_folder.writer import RunWriter
from occray.training.snapshot import Snapshot
from tests.helpers import tiny

DATA = {"store": "/faces", "data": "abc", "attributes": None}


def snapshot(step):
    return Snapshot(step, {"weight": torch.full((64,), float(step))}, {"scaler": {}})


def steps(records):
    return [record["step"] for record in records]


@pytest.fixture
def run(place):
    """Stopped after step 15, with checkpoints at steps 5 and 10."""
    run = RunFolder(place / "run")
    with run.claimed(tiny(), DATA):
        run.metrics.write(format_records({"step": step, "loss": 1.0} for step in (5, 10, 15)))
        for step in (5, 10):
            run.checkpoints.save(snapshot(step))
    return run


def test_resuming_drops_records_past_the_checkpoint_and_a_torn_line(run):
    run.metrics.append(b'{"step": 20, "lo')
    with run.claimed(tiny(train__workers=2), DATA):
        assert run.rewind() == 10
    assert steps(run.records()) == [5, 10]


@pytest.mark.parametrize("damage", [lambda file: file[:-9], lambda file: file[:-1] + b"\1", lambda file: b""])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(run, damage):
    older, newer = map(run.checkpoints.file, (5, 10))
    newer.write(damage(newer.read()))
    assert run.rewind() == 5
    older.write(damage(older.read()))
    with pytest.raises(OccrayError, match="every checkpoint"):
        run.rewind()


def test_the_best_and_the_last_few_checkpoints_are_kept(run):
    with run.claimed(tiny(), DATA), RunWriter(run, checkpoints_kept=2) as writer:
        for step, score in {20: 0.7, 30: 0.9, 40: 0.8, 50: 0.6, 60: 0.6}.items():
            writer.record({"step": step, SCORE: score})
            writer.checkpoint([snapshot(step)])
    assert run.checkpoints.steps() == [30, 50, 60]


def test_a_follower_gives_each_step_once_through_a_rewind(run):
    follow = RecordFollower(run.metrics)
    assert steps(follow()) == [5, 10, 15]
    run.rewind()
    assert follow() == []
    run.metrics.append(format_records({"step": step, "loss": 0.25} for step in (15, 20)))
    assert steps(follow()) == [20]


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        (tiny(seed=1), DATA, "seed was 0 and is now 1"),
        (tiny("hybrid"), DATA, "recipe was bfl"),
        (tiny(train__epochs=9), DATA, "epochs"),
        (tiny(), DATA | {"data": "other"}, r"other faces \(/faces\)"),
        (tiny(), DATA | {"attributes": "other"}, "labels have changed"),
    ],
)
def test_other_settings_or_data_are_refused_and_change_nothing(run, settings, data, message):
    before = run.config.read(), run.metrics.read()
    with pytest.raises(OccrayError, match=message), run.claimed(settings, data):
        pass
    assert (run.config.read(), run.metrics.read()) == before


def test_two_commands_cannot_hold_one_run(run):
    second = RunFolder(run.location).claimed(tiny(), DATA)
    with run.claimed(tiny(), DATA), pytest.raises(OccrayError, match="another command"), second:
        pass


def test_the_workers_of_a_dead_command_cannot_write_into_its_successors_run(run):
    with RunFolder(run.location).claimed(tiny(), DATA):
        with pytest.raises(OccrayError, match="taken over"), RunWriter(run, checkpoints_kept=2) as writer:
            writer.record({"step": 20})
        assert steps(run.records()) == [5, 10, 15]


def test_somebody_elses_files_are_not_overwritten(place):
    (place / "config.yaml").write(b"mine")
    with pytest.raises(OccrayError, match="not a run of occray"), RunFolder(place).claimed(tiny(), DATA):
        pass
    assert (place / "config.yaml").read() == b"mine"
