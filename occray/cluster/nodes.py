"""Running something once on each node."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import ray

from occray.errors import OccrayError
from occray.loading.feed import NODE_ID


def alive() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def start_on(node: dict[str, Any], function: Callable[[], Any], **options: Any) -> ray.ObjectRef:
    """It asks for no CPU, since training may hold them all."""
    task = ray.remote(lambda: function()).options(num_cpus=0, label_selector={NODE_ID: node["NodeID"]}, **options)
    return task.remote()


def nodes_that_see(paths: Sequence[Path], gpu: bool = False) -> dict[str, str] | None:
    """A label selector for them, or None if all do. A path of the same name on another disk does not count."""
    nodes = alive()
    if not paths or len(nodes) == 1:
        return None

    def look() -> list[tuple[int, int] | None]:
        return [(path.stat().st_ino, path.stat().st_ctime_ns) if path.exists() else None for path in paths]

    # A spot node may vanish meanwhile; it then sees nothing.
    here, answers = look(), [start_on(node, look, max_retries=0) for node in nodes]
    done, _ = ray.wait(answers, num_returns=len(answers), timeout=60)
    seeing = [node for node, answer in zip(nodes, answers, strict=True) if answer in done and _result(answer) == here]
    if not any(node["Resources"].get("GPU" if gpu else "CPU") for node in seeing):
        raise OccrayError(f"no node that could do the work sees {paths[0]}; put it on a mount that the nodes share.")
    return {NODE_ID: f"in({','.join(node['NodeID'] for node in seeing)})"}


def _result(answer: ray.ObjectRef) -> Any:
    try:
        return ray.get(answer)
    except ray.exceptions.RayError:
        return None
