import json
import sys

import pytest
import torch

import occray
from occray.bench.scale import Costs, project
from occray.bench.steps import UsualStep, as_batch_faces, whole_machine
from tests.helpers import random_batch, tiny
from tests.processes import Process

ABSENT = "ray nvidia.dali mlflow pyarrow pydantic psutil rich cv2 boto3 onnx onnxruntime matplotlib simplejpeg"


def test_the_step_benchmark_needs_only_pytorch(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({ABSENT.split()}))")
    options = ["compact", "--batch-size", 4, "--seconds", 0.1, "--device", "cpu", "--json", tmp_path / "step.json"]
    variables = {"PYTHONPATH": tmp_path, "TORCHDYNAMO_DISABLE": 1}  # compiling takes a minute
    with Process(sys.executable, "-m", "occray", "bench", "step", *options, **variables) as bench:
        assert "1.00×" in bench.succeeds()
    ways = json.loads((tmp_path / "step.json").read_text())["compact"]
    assert list(ways) == ["baseline", "baseline in bf16", "occray"]


def test_the_baseline_learns_and_stays_nchw():
    update, batch, layouts = UsualStep(tiny("baseline"), 5, whole_machine("cpu"), torch.float32), random_batch(), set()
    update._objective.network.stages.register_forward_hook(lambda *call: layouts.add(call[-1].is_contiguous()))
    planar = batch._replace(faces=as_batch_faces(batch.faces.permute(0, 3, 1, 2).contiguous()), occluded=None)
    first, *_, last = (update(planar) for _ in range(5))
    assert last < first
    assert layouts == {True}


def test_a_projection_names_what_limits_it():
    step = Costs(0.03, loader_cpu_seconds=0.06, python_seconds=0.001, gradient_bytes=1e9, bytes_gathered_per_gpu=0)
    assert project(step, 8, 100, 12) == {
        "faces_per_second": pytest.approx(8 * 128 / 0.03),
        "efficiency": 1,
        "cores_per_gpu": 3,
        "limit": "GPU",
    }
    assert project(step, 8, 100, 1)["limit"] == "CPU cores"
    spread = project(step, 16, 100, 12)  # 15 Gbit take 0.15 s, of which 0.02 s hide
    assert (spread["limit"], spread["efficiency"]) == ("network", pytest.approx(0.03 / 0.16))


@pytest.mark.usefixtures("ray_cluster")
def test_every_stage_is_measured_and_projected(store):
    results = occray.bench_scale(store.path, gpu_rate=1000, seconds=0.05)
    assert list(results["stages"]) == ["plan", "Ray Data", "DALI"]
    assert 7_500 < results["projection"][8]["faces_per_second"] <= 8_000
