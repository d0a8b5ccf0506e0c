"""An occluded test set on disk, so that other tools can be scored on the very same pixels."""

from pathlib import Path

import numpy as np

from occray.atomic import published
from occray.errors import OccrayError
from occray.evaluation.metrics import contiguous_folds
from occray.evaluation.protocols.verification import Verification
from occray.evaluation.sets.bin_file import write_bin


def write_occluded_set(protocol: Verification, folder: Path) -> None:
    """Lossless pictures, and for each setting a list of their paths and an InsightFace .bin."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise OccrayError(f"{folder} exists; give a new or empty folder for the occluded set.")
    views, pairs = protocol.views, protocol.pairs
    names = [f"{cover.kind if cover else 'clean'}/{view:07}.png" for view, cover in enumerate(views.covers)]
    usual_folds = np.array_equal(pairs.fold, contiguous_folds(len(pairs)))
    with published(folder) as draft:
        for view, name in enumerate(names):
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            views.picture(view).save(draft / name, compress_level=1, icc_profile=None)
        for setting, sides in protocol.settings.items():
            lines = (
                f"{names[left]} {names[right]} {same:d}{'' if usual_folds else f' {fold}'}\n"
                for (left, right), same, fold in zip(sides, pairs.same.tolist(), pairs.fold, strict=True)
            )
            (draft / f"{setting}.txt").write_text("".join(lines))
            images = {view: (draft / names[view]).read_bytes() for view in np.unique(sides)}
            write_bin(draft / f"{setting}.bin", [images[view] for view in sides.ravel()], pairs.same.tolist())
