"""Training every row of the papers' tables, and judging their claims."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from occray.cluster.job import Job, plan_job
from occray.config import Config, flatten, read_config, resolve_settings
from occray.data.attribute_names import UNKNOWN
from occray.data.attributes import read_attributes
from occray.data.cache import origin_of
from occray.errors import OccrayError, unknown_name
from occray.evaluation.followed import open_test_pairs
from occray.evaluation.protocols.verification import Verification
from occray.evaluation.request import Request
from occray.inference.embedder import open_model
from occray.papers.plot import accuracy_plot
from occray.papers.rows import PAPERS, ROWS, plan_runs, shared_changes
from occray.papers.verdicts import Hits, accuracies, tables, verdicts
from occray.run_folder import RunFolder
from occray.storage import as_given, locate_output
from occray.sweeps.listed import ListedSweep
from occray.sweeps.ranking import VIEWS
from occray.workflows.evaluate import Figures, score
from occray.workflows.report import report
from occray.workflows.sweeping import publish, swept

MOST_SEEDS = 100

Runs = dict[str, list[RunFolder]]  # by row, one for each seed


def claims(
    data: str | Path,
    out: str | Path,
    preset: str | None = None,
    config: Config = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    seeds: int = 3,
    only: str | None = None,
    concurrent: int | None = None,
    with_report: bool = True,
    mirror: bool = True,
    **options: Any,
) -> Figures:
    """Train the rows of BFL's and OREO's tables on the store `data`, or resume them in `out`, and judge each claim.

    `config` and `overrides` change all rows alike. The main rows get `seeds` runs. `only` is "bfl" or "oreo".
    `options` say which pairs to score on, as for `evaluate`; by default those are the held-out identities'.
    The result has "rows" and "claims".
    """
    if not 1 <= seeds <= MOST_SEEDS:
        raise OccrayError(f"--seeds is {seeds}; give 1 to {MOST_SEEDS}.")
    if only and only not in PAPERS:
        raise unknown_name("paper", only, PAPERS)
    config = read_config(config)
    changes = shared_changes(config | flatten(overrides or {}))
    job = plan_job(resolve_settings("baseline", preset, config, overrides), data, out)
    planned = plan_runs(job.settings.preset, changes, seeds, only)
    protocol = _test_pairs(job, Request(**options))
    if only != "bfl" and (read_attributes(job.loader.store) == UNKNOWN).all():
        raise OccrayError("OREO's rows need attribute labels; make them with `occray label`, or add --only bfl.")

    names = {row: [f"{row}-seed{settings.seed}" for settings in runs] for row, runs in planned.items()}
    listed = {name: settings for row in planned for name, settings in zip(names[row], planned[row], strict=True)}
    sweep = ListedSweep(locate_output(out), job.settings, dict(sorted(listed.items(), key=lambda each: each[1].seed)))
    with swept(sweep, job, len(listed), concurrent) as tracker:
        if left := [trial for trial in sweep.trials if not trial.is_done]:
            raise OccrayError(f"{left[0].name} did not finish: {left[0].error or 'repeat the command.'}")
        folders = {trial.name: sweep.run(trial) for trial in sweep.trials}
        runs = {row: [folders[name] for name in names[row]] for row in names}
        figures = _judged(runs, protocol, mirror)
        files = {"claims.json": json.dumps(figures, indent=2).encode(), "claims.png": accuracy_plot(figures["rows"])}
        publish(files, sweep, tracker)
        (sweep.location / "report.html").delete()  # an earlier one may be of other pairs
        if with_report:
            publish({"report.html": _report(runs, mirror, options)}, sweep, tracker)
    figures.text += f"\n\nResults: {sweep.location}\nMLflow UI: {tracker.how_to_open()}"
    return figures


def _test_pairs(job: Job, request: Request) -> Verification:
    store = job.loader.store
    if request.lacks_faces:
        request = replace(request, images=str(origin_of(store)))
    return open_test_pairs(request, store, job.loader.plan.split)


def _judged(runs: Runs, protocol: Verification, mirror: bool) -> Figures:
    hits: Hits = {}
    for row, its_runs in runs.items():
        print(f"Scoring {row}.")
        found = [score(protocol, open_model(as_given(run.location)), mirror, False).hits for run in its_runs]
        hits[row] = {view: np.stack([each[view] for each in found]) for view in VIEWS if view in found[0]}
    figures = Figures(rows={row: _cost(runs[row]) | accuracies(hits[row]) for row in runs}, claims=verdicts(hits))
    figures.text = "\n\n".join(map(str, tables(**figures)))
    return figures


def _cost(runs: list[RunFolder]) -> dict[str, Any]:
    """The minutes are those of one run's steps, so a pause before resuming does not count."""
    train, records = runs[0].settings().train, runs[0].records()
    steps = np.diff([0, *(record["step"] for record in records)])
    seconds = train.batch_size * steps / [record["faces_per_second"] for record in records]
    return {"seeds": len(runs), "epochs": train.epochs, "minutes": float(seconds.sum() / 60)}


def _report(runs: Runs, mirror: bool, options: dict[str, Any]) -> bytes:
    models = [as_given(runs[row.name][0].location) for row in ROWS if row.is_main and row.name in runs]
    with tempfile.TemporaryDirectory(prefix="occray-") as folder:
        return report(models, Path(folder, "report.html"), mirror=mirror, faces=False, **options).read_bytes()
