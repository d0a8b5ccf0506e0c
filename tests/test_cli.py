import json
import os
import subprocess
import sys

import pytest

from occray.cli import main
from occray.cli.train import parse_overrides


def test_help_sets_each_setting_apart_from_its_description(capsys):
    with pytest.raises(SystemExit):
        main(["train", "--help"])
    names = [line.split()[0] for line in capsys.readouterr().out.partition("settings, as")[2].splitlines()[1:]]
    assert "--validation.test_occluders" in names


def test_help_imports_nothing_heavy():
    heavy = "{'torch', 'ray', 'mlflow', 'numpy'} & set(sys.modules)"
    code = f"import sys, atexit, occray.cli; atexit.register(lambda: print({heavy})); occray.cli.main(['train', '-h'])"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "--bfl.occluded_weight" in output
    assert output.endswith("set()\n")


@pytest.mark.parametrize("words", [["[0.8,1]"], ["0.8,1"], ["0.8", "1"], ["[0.8,", "1]"]])
def test_lists_are_read_however_they_are_typed(words):
    assert parse_overrides(["--seed=2", "--augment.crop", *words]) == {"seed": 2, "augment.crop": [0.8, 1]}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --data {store} --out {tmp}/r --train.epoch 3", "did you mean 'train.epochs'"),
        ("train --data {store} --out {tmp}/r --train.epochs", "has no value"),
        ("train --data {store} --out {tmp}/r --model.backbone lightcnn", "did you mean 'lightcnn9'"),
        ("train --data {store} --out {tmp}/r --head.margin 0.2", "softmax head has no scale or margin"),
        ("train --data {store} --out {tmp}/r --train.batch_size 4096", "lower --train.batch_size"),
        ("train --data {store} --out {tmp}/r --config {tmp}/none.yaml", "No such file"),
        ("train --data {store} --out gs://bucket/run", "URL"),
        ("train --data {store} --out {tmp}/runtime_resources/working_dir_files/job/r", "would be lost"),
        ("train --data {tmp} --out {tmp}/r", "occray prepare"),
        ("train --data {store} --out {tmp}/r --recipe oreo", "`occray label"),
        ("train --data {store} --out {tmp}/r --recipe attributes", "--attributes FILE"),
        ("train --data {store} --out {tmp}/r --model.backbone os:system", "--plugin FILE"),
        ("train --data {store} --out {tmp}/r --model.backbone timm:hf-hub:a/b", "unknown timm model"),
        ("train --data {store} --out {tmp}/r --model.backbone inception_resnet_v1 --model.image_size 32", "cannot be"),
        ("train --data {store} --out {tmp}/r --init.pretrained true", "only timm backbones"),
        ("train --data {store} --out {tmp}/r --init.weights {tmp}/none.pt", "does not exist"),
        ("train --data {store} --out {tmp}/r --plugin {tmp}/none.py", "not a Python file"),
        ("train --data {store} --out {tmp}/r --occlusion.cutouts {tmp}", "units do not use occlusion.cutouts"),
        ("train --data {store} --out {tmp}/r --occlusion.share 0.5", "drop --occlusion.share"),
        ("train --data {store} --out {tmp}/r --recipe robust --occlusion.delta 5", "shapes do not use"),
        ("train --data {store} --out {tmp}/r --recipe robust --occlusion.area 0.5,0.1", "rising range"),
        (
            "train --data {store} --out {tmp}/r --preset tiny --recipe robust --occlusion.cutouts {tmp}/x",
            "does not exist",
        ),
        (
            "train --data {store} --out {tmp}/r --preset tiny --recipe robust --occlusion.cutouts {tmp}",
            "holds no occluders",
        ),
        ("claims --data {store} --out {tmp}/c --preset tiny", "add --only bfl"),
        ("claims --data {store} --out {tmp}/c --only blf", "did you mean 'bfl'"),
        ("claims --data {store} --out {tmp}/c --bfl.occluded_weight 0.2", "all rows share"),
        ("claims --data {store} --out {tmp}/c --recipe bfl", "all rows share"),
        ("claims --data {store} --out {tmp}/c --train.max_steps 9", "unequal compute"),
        ("claims --data {store} --out {tmp}/c --seeds 0", "--seeds"),
        ("claims --data {store} --out {tmp}/c --preset tiny --only bfl --images {tmp}/none", "does not exist"),
        ("train --out {tmp}/r", "--data"),
        ("prepare {tmp}/none {tmp}/s", "does not exist"),
        ("prepare {tmp} {tmp}/s", "holds no images"),
        ("prepare {tmp} {tmp}/s --fast", "unrecognized"),
        ("export {tmp} {tmp}/m.onnx", "training has finished"),
        ("bench loader --data {tmp}", "not a store"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(command, message, store, tmp_path, capsys):
    with pytest.raises(SystemExit) as stopped:
        main(command.format(store=store.path, tmp=tmp_path).split())
    (line,) = capsys.readouterr().err.splitlines()
    assert stopped.value.code != 0
    assert message in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["train", "tune", "claims", "bench train"])
def test_a_config_may_come_through_a_pipe(command, store, tmp_path, capsys):
    """As from `--config <(…)`, which can be read only once."""
    readable, writable = os.pipe()
    with os.fdopen(writable, "w") as pipe:
        pipe.write("preset: tiny\ntrain.batch_size: 9998")
    with os.fdopen(readable), pytest.raises(SystemExit):
        main(f"{command} --data {store.path} --out {tmp_path}/r --config /dev/fd/{readable}".split())
    assert "a batch of 9998" in capsys.readouterr().err


def test_a_run_and_its_export_get_the_same_figures(untrained_run, people, tmp_path, capsys):
    main(["export", str(untrained_run), str(tmp_path / "model.onnx")])
    figures = []
    for model in (untrained_run, tmp_path / "model.onnx"):
        pairs, file = people.with_name("pairs.txt"), tmp_path / "figures.json"
        main(["eval", str(model), "--pairs", str(pairs), "--images", str(people), "--json", str(file)])
        figures.append(json.loads(file.read_text()))
    assert list(figures[0]) == ["N-N", "N-O", "O-O"]
    assert [each["auc"] for each in figures[0].values()] == pytest.approx([e["auc"] for e in figures[1].values()], 1e-3)
    assert figures[0]["O-O"]["occluders"] == "built-in drawn"
    assert figures[0]["N-N"]["tar_at_far"]["0.001"] is None
    assert "too few" in capsys.readouterr().out
