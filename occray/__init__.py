"""Face recognition that keeps working under occlusion. Each command is also a function here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from occray.errors import OccrayError

if TYPE_CHECKING:
    from occray.bench.head import bench_head
    from occray.bench.loader import bench_loader
    from occray.bench.loader_limits import bench_cold, bench_floor
    from occray.bench.plan import bench_plan
    from occray.bench.prepare import bench_prepare
    from occray.bench.scale import bench_scale
    from occray.bench.scoring import bench_scoring
    from occray.bench.step import bench_step
    from occray.bench.train import bench_train
    from occray.inference.export import export
    from occray.inference.recognizer import Recognizer
    from occray.loading.occlusions import register_occlusion
    from occray.models.backbones import register_backbone
    from occray.models.heads import register_head
    from occray.workflows.claims import claims
    from occray.workflows.demo import demo
    from occray.workflows.doctor import doctor
    from occray.workflows.evaluate import evaluate
    from occray.workflows.inspect import inspect
    from occray.workflows.label import label
    from occray.workflows.prepare import prepare
    from occray.workflows.recognize import embed, identify, verify
    from occray.workflows.report import report
    from occray.workflows.train import train
    from occray.workflows.tune import tune

__version__ = "0.1.0"
__all__ = [
    "OccrayError",
    "Recognizer",
    "bench_cold",
    "bench_floor",
    "bench_head",
    "bench_loader",
    "bench_plan",
    "bench_prepare",
    "bench_scale",
    "bench_scoring",
    "bench_step",
    "bench_train",
    "claims",
    "demo",
    "doctor",
    "embed",
    "evaluate",
    "export",
    "identify",
    "inspect",
    "label",
    "prepare",
    "register_backbone",
    "register_head",
    "register_occlusion",
    "report",
    "train",
    "tune",
    "verify",
]

# Loaded on first use: Ray, PyTorch and MLflow each take seconds to import.
_MODULES = {
    "Recognizer": "inference.recognizer",
    "bench_cold": "bench.loader_limits",
    "bench_floor": "bench.loader_limits",
    "bench_head": "bench.head",
    "bench_loader": "bench.loader",
    "bench_plan": "bench.plan",
    "bench_prepare": "bench.prepare",
    "bench_scale": "bench.scale",
    "bench_scoring": "bench.scoring",
    "bench_step": "bench.step",
    "bench_train": "bench.train",
    "claims": "workflows.claims",
    "demo": "workflows.demo",
    "doctor": "workflows.doctor",
    "embed": "workflows.recognize",
    "evaluate": "workflows.evaluate",
    "export": "inference.export",
    "identify": "workflows.recognize",
    "inspect": "workflows.inspect",
    "label": "workflows.label",
    "prepare": "workflows.prepare",
    "register_backbone": "models.backbones",
    "register_head": "models.heads",
    "register_occlusion": "loading.occlusions",
    "report": "workflows.report",
    "train": "workflows.train",
    "tune": "workflows.tune",
    "verify": "workflows.recognize",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'occray' has no attribute {name!r}")
    return getattr(import_module(f"occray.{_MODULES[name]}"), name)
