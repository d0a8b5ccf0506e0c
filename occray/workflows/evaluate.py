"""A model's figures on any protocol."""

from functools import partial
from pathlib import Path
from typing import Any

from occray.errors import OccrayError
from occray.evaluation.opening import Scorer
from occray.evaluation.outcome import COMPARISON_HEADER, Outcome, Table, comparison_cells, printable
from occray.evaluation.protocols.occlusion_study import add_occlusion_study
from occray.evaluation.protocols.verification import Verification
from occray.evaluation.request import Request
from occray.evaluation.sets.writing import write_occluded_set
from occray.inference.embedder import Embedder, open_model
from occray.storage.paths import output_path
from occray.workflows.embedding import embed_views
from occray.workflows.held_out import open_unseen


class Figures(dict[str, Any]):
    """What `eval --json` writes. Printing it gives the command's tables."""

    text = ""

    def __str__(self) -> str:
        return self.text


def evaluate(
    model: str | Path,
    pairs: str | Path | None = None,
    images: str | Path | None = None,
    occluders: str | Path | None = None,
    seed: int = 0,
    mirror: bool = True,
    *,
    against: str | Path | None = None,
    occlusion_study: bool = False,
    save_occluded: str | Path | None = None,
    **options: Any,
) -> Figures:
    """Score a run folder or an ONNX file.

    `pairs` is a list or a .bin, and `images` a folder, an archive or a store. Without `pairs` they are drawn from
    `images`, and without either the run's held-out identities are used. The result then has "N-N", "N-O" and "O-O".
    `occluders` is a folder of cut-outs, by default the built-in drawn ones, and `seed` places them. With `mirror`,
    an embedding is the sum for a face and its mirror image.

    `against` is a second model, for McNemar's test. `occlusion_study` adds accuracy by the share covered and a map of
    the regions that matter. `save_occluded` is a folder for the occluded set. The other `options` are the command's:
    protocol, clean_only, align, landmarks, attributes, table, by and gallery.
    """
    request = Request(images, pairs=pairs, occluders=occluders, seed=seed, **options)
    folder = output_path(save_occluded) if save_occluded else None
    names = [model, against] if against else [model]
    first, *others = map(open_model, names)
    opened = open_unseen(request, names)
    if (folder or occlusion_study) and not isinstance(opened.protocol, Verification):
        raise OccrayError("--save-occluded and --occlusion-study apply only to pairs; leave them out.")
    if folder and isinstance(opened.protocol, Verification):
        write_occluded_set(opened.protocol, folder)

    outcome = score(opened.protocol, first, mirror, occlusion_study)
    for other in others:
        tests = outcome.against(score(opened.protocol, other, mirror, occlusion_study))
        outcome.figures["against"] = {"model": str(against), "tests": tests}
        rows = {label: comparison_cells(test) for label, test in tests.items()}
        outcome.tables.append(Table(f"Against {against}, on the same cases", COMPARISON_HEADER, rows))
    figures = Figures(outcome.figures)
    figures.text = f"{printable(f'{model} on {opened.about}')}\n\n" + "\n\n".join(map(str, outcome.tables))
    return figures


def score(protocol: Scorer, model: Embedder, mirror: bool, occlusion_study: bool) -> Outcome:
    embed = partial(embed_views, model, mirror)
    if not isinstance(protocol, Verification):
        return protocol.score(embed)
    outcome = protocol.score(embed)
    if model.calibration and mirror and protocol.pairs.has_both_kinds:  # as it was calibrated
        protocol.add_rates_at(model.calibration.threshold(), outcome)
    if occlusion_study:
        add_occlusion_study(protocol, embed, outcome)
    return outcome
