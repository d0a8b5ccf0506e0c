"""One HTML page about one or several models."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from occray.atomic import write_text
from occray.errors import OccrayError
from occray.evaluation.opening import Scorer
from occray.evaluation.protocols.attribute_study import AttributeStudy
from occray.evaluation.protocols.verification import Verification, Verified
from occray.evaluation.report.page import MOST_MODELS, Page, Scored
from occray.evaluation.request import Request
from occray.evaluation.sets.sources import Stored
from occray.inference.embedder import Embedder, open_model
from occray.storage import locate
from occray.storage.paths import output_path
from occray.workflows.evaluate import score
from occray.workflows.held_out import Opened, open_unseen


def report(
    models: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    mirror: bool = True,
    faces: bool = True,
    send_faces: bool = False,
    **options: Any,
) -> Path:
    """Score run folders or ONNX files on the same faces, and write the page `out`. The first is the reference.

    `options` say what to score on, as for `evaluate`. Without `faces`, the page shows nobody. Each run's MLflow run
    gets the page too: with its faces only if they stay on this machine, or with `send_faces`.
    """
    models = [models] if isinstance(models, str | Path) else list(models)
    request, file = Request(**options), output_path(out)
    if file.suffix.lower() not in (".html", ".htm") or file.is_dir():
        raise OccrayError(f"{out} is not the name of a page; give one that ends in .html.")
    if not 1 <= len(models) <= MOST_MODELS:
        raise OccrayError(f"a report compares 1 to {MOST_MODELS} models, and these are {len(models)}.")
    embedders, opened = [*map(open_model, models)], open_unseen(request, models)
    protocols = _protocols(opened, request)
    scored = [_scored(*each, protocols, mirror) for each in zip(_short_names(models), embedders, strict=True)]
    page = Page(opened.about, scored, opened.protocol if isinstance(opened.protocol, Verification) else None)
    write_text(file, page.html(faces))
    _track([model for model in models if (locate(model) / "run.json").is_file()], page, file, faces, send_faces)
    return file


def _protocols(opened: Opened, request: Request) -> list[Scorer]:
    """The one asked for. A store whose labels allow it gets the attribute study too."""
    if isinstance(opened.source, Stored) and isinstance(opened.protocol, Verification):
        with suppress(OccrayError):
            return [
                opened.protocol,
                AttributeStudy(opened.source.everyone(), opened.source.attributes([]), request.seed),
            ]
    return [opened.protocol]


def _scored(name: str, model: Embedder, protocols: list[Scorer], mirror: bool) -> Scored:
    outcomes = [
        score(each, model, mirror, occlusion_study=bool(getattr(each, "occluders", None))) for each in protocols
    ]
    if isinstance(protocols[0], Verification) and isinstance(outcomes[0], Verified):
        protocols[0].add_cmc(outcomes[0])
    return Scored(name, outcomes, model.image_size, model.attention)


def _short_names(models: list[str | Path]) -> list[str]:
    """As few of each path's last parts as tell them apart."""
    paths = [str(locate(model)).split("/") for model in models]
    for depth in range(1, max(map(len, paths)) + 1):
        names = ["/".join(path[-depth:]) for path in paths]
        if len(set(names)) == len(set(map(tuple, paths))):
            break
    return names


def _track(runs: list[str | Path], page: Page, file: Path, faces: bool, send_faces: bool) -> None:
    if not runs:
        return
    from occray.tracking import attach  # ONNX models need not wait for PyTorch

    with tempfile.TemporaryDirectory(prefix="occray-") as folder:
        faceless = Path(folder, file.name)
        faceless.write_text(page.html(with_faces=False), encoding="utf-8")
        for run in runs:
            try:
                if not attach(run, file, faces, send_faces) and faces and attach(run, faceless, shows_faces=False):
                    print(f"MLflow got the report of {run} without its faces; --send-faces would send them.")
            except OccrayError as error:
                print(f"The report is written, but {error}")
