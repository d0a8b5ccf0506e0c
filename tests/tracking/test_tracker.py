import pytest
from mlflow import MlflowClient

from occray.errors import OccrayError
from occray.storage import locate
from occray.tracking import tracker as tracking
from occray.tracking.tracker import Tracker
from tests.processes import free_port
from tests.servers import mlflow_server


def records(steps):
    return [{"step": step, "time": 1e9 + step, "lr": 0.1, "loss": 1 / step} for step in steps]


def test_what_an_outage_held_back_arrives_once_and_shows_no_password(tmp_path, monkeypatch, capsys):
    port, folder = free_port(), locate(tmp_path / "run")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:hunter2@127.0.0.1:{port}")
    monkeypatch.setattr(tracking, "PATIENCE_SECONDS", 0)
    tracker = Tracker(folder, "abc", {"seed": 0})
    tracker.check_usable()
    tracker.log(records(range(1, 50)))
    with mlflow_server(tmp_path, port) as server:
        server.wait_until(lambda: not tracker._records)
    tracker.log(records(range(50, 70)))
    assert not tracker.end("FINISHED")
    assert "hunter2" not in capsys.readouterr().out + tracker.how_to_open()

    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{tmp_path}/server.db")
    tracker = Tracker(folder, "abc", {"seed": 1})
    tracker.log(records(range(1, 80)))
    assert tracker.end("FINISHED")
    (run,) = MlflowClient(uri).search_runs(["1"])
    history = MlflowClient(uri).get_metric_history(run.info.run_id, "loss")
    assert sorted(point.step for point in history) == list(range(1, 80))
    assert (run.info.status, run.data.params["seed"], run.data.tags["resumed.seed"]) == ("FINISHED", "0", "1")
    assert b"hunter2" not in (tmp_path / "server.db").read_bytes()


def test_a_store_that_cannot_open_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nosuchstore://ann:hunter2@host/db")
    tracker = Tracker(locate(tmp_path), "abc", {})
    with pytest.raises(OccrayError, match="nosuchstore://host/db cannot be used"):
        tracker.check_usable()
    assert not tracker.end("FAILED")
