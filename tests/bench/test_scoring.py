import json

from occray.cli import main


def test_the_benchmark_scores_every_pair_of_its_set(tmp_path, capsys):
    main(["bench", "scoring", "--scale", "0.01", "--json", str(tmp_path / "result.json")])
    result = json.loads((tmp_path / "result.json").read_text())
    assert (result["embeddings"], result["pairs"]) == (4700, 157_000)
    assert 0.6 < result["auc"] < 1
    assert "GB at the peak" in capsys.readouterr().out
