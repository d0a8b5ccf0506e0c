import json

import pytest

import occray
from occray.cli import main
from occray.errors import OccrayError
from occray.papers import rows
from tests.helpers import records


@pytest.mark.usefixtures("ray_cluster")
def test_the_rows_are_trained_once_and_scored_as_eval_scores_them(store, people, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(rows, "ROWS", [row for row in rows.ROWS if row.name in ("bfl", "robust")])
    out, pairs = tmp_path / "claims", people.with_name("pairs.txt")
    main(f"claims --preset tiny --data {store.path} --out {out} --only bfl --seeds 1 --train.device cpu".split())
    assert "occray: robust beats bfl on O-O" in capsys.readouterr().out
    assert "robust-seed0" in (out / "report.html").read_text()
    run = out / "trials/robust-seed0"
    trained = records(run)
    assert trained[-1]["step"] == 2 * records(out / "trials/bfl-seed0")[-1]["step"]

    again = {"seeds": 1, "only": "bfl", "with_report": False, "overrides": {"train.device": "cpu"}}
    figures = occray.claims(store.path, out, "tiny", pairs=pairs, images=people, **again)
    assert records(run) == trained
    assert not (out / "report.html").exists()
    assert figures == json.loads((out / "claims.json").read_text())
    assert figures["rows"]["robust"]["O-O"]["accuracy"] == pytest.approx(
        occray.evaluate(run, pairs, people)["O-O"]["accuracy"]
    )
    with pytest.raises(OccrayError, match="epochs was 2"):
        occray.claims(store.path, out, "tiny", **again | {"overrides": {"train.epochs": 3}})
