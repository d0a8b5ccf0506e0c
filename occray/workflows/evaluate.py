"""A model's verification figures on a pair list, with and without occluders."""

from pathlib import Path

from PIL import Image

from occray.data.files import open_tree
from occray.data.images import read_image
from occray.errors import OccrayError
from occray.evaluation.metrics import Metrics
from occray.evaluation.pair_list import read_pair_list
from occray.evaluation.verification import BATCH_SIZE, score_views, view_batches
from occray.inference.embedder import open_model
from occray.occlusion.cutouts import read_occluders
from occray.occlusion.drawn import drawn_occluders
from occray.progress import counted


class Figures(Metrics):
    pairs: int
    occluders: str | None


def evaluate(
    model: str | Path,
    pairs: str | Path,
    images: str | Path,
    occluders: str | Path | None = None,
    seed: int = 0,
    mirror: bool = True,
) -> dict[str, Figures]:
    """Score a run folder or ONNX file on LFW-style `pairs` of the aligned faces in the folder or zip `images`.

    Returns the figures of "N-N", "N-O" and "O-O". `occluders` is a folder of cut-outs, by default the built-in
    drawn ones, and `seed` places them. With `mirror`, an embedding is the sum for a face and its mirror image.
    """
    if seed < 0:
        raise OccrayError(f"the seed is {seed}; give 0 or more.")
    tree = open_tree(Path(images))
    pair_list, names = read_pair_list(Path(pairs), list(tree.listing()))
    cutouts = read_occluders(Path(occluders)) if occluders else drawn_occluders()
    embedder = open_model(Path(model))

    def read_face(number: int) -> Image.Image:
        face = read_image(tree, names[number])
        if face.width != face.height:
            raise OccrayError(f"{names[number]!r} is {face.width}×{face.height}; give aligned, square crops.")
        return face

    batches = view_batches(pair_list, read_face, cutouts, embedder.image_size, seed)
    total = -(-(len(names) + pair_list.faces.size) // BATCH_SIZE)
    results = score_views(pair_list, counted(batches, total, "Embedding"), embedder.embed, mirror)
    return {
        setting: {**metrics, "pairs": len(pair_list.same), "occluders": None if setting == "N-N" else cutouts.name}
        for setting, metrics in results.items()
    }


def figures_table(results: dict[str, Figures]) -> str:
    fars = list(results["N-N"]["tar_at_far"])
    rows = [["", "accuracy %", "AUC", *(f"TAR@FAR={far}" for far in fars)]]
    for setting, figures in results.items():
        tars = ["too few pairs" if tar is None else f"{tar:.4f}" for tar in figures["tar_at_far"].values()]
        accuracy = f"{100 * figures['accuracy']:.2f} ± {100 * figures['accuracy_std']:.2f}"
        rows.append([setting, accuracy, f"{figures['auc']:.4f}", *tars])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)) for row in rows]
    return "\n".join([f"{results['O-O']['pairs']:,} pairs; occluders: {results['O-O']['occluders']}", *lines])
