"""How much cover a model bears, and where it can least bear it. Both reuse a verification's clean embeddings."""

import numpy as np

from occray.errors import OccrayError
from occray.evaluation.metrics import contiguous_folds, decided_rightly
from occray.evaluation.outcome import Table, percent_within
from occray.evaluation.protocols.verification import Verification, Verified
from occray.evaluation.significance import interval
from occray.evaluation.views import Embed, Views, to_unit_length
from occray.occlusion.drawn import drawn_squares
from occray.occlusion.placement import TEMPLATE_SIZE, Cover

SHARES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
SHARE_PAIRS, MAP_PAIRS = 1500, 150
MAP_CELLS = 7  # a side
MAP_SQUARE = 2 * TEMPLATE_SIZE / (MAP_CELLS + 1)  # neighbours overlap by half


def add_occlusion_study(protocol: Verification, embed: Embed, outcome: Verified) -> None:
    if not protocol.pairs.has_both_kinds:
        raise OccrayError("the study of occlusion needs both matches and mismatches; give a list that has both.")
    rng = np.random.default_rng([protocol.seed, 0, 1])
    study = outcome.figures["occlusion_study"] = {
        "by_share_covered": _by_share_covered(protocol, embed, outcome, rng),
        "dependence_map": _dependence_map(protocol, embed, outcome, rng),
    }
    rows = {
        f"{float(share):.0%} covered": [percent_within(figures["accuracy"], figures["accuracy_interval"])]
        for share, figures in study["by_share_covered"].items()
    }
    outcome.tables.append(Table("A square on the right face", ["accuracy % (95%)"], rows))


def _by_share_covered(protocol: Verification, embed: Embed, outcome: Verified, rng: np.random.Generator) -> dict:
    chosen, squares = rng.permutation(len(protocol.pairs))[:SHARE_PAIRS], drawn_squares()
    covers = [
        Cover("square", squares[number % len(squares)], x, y, side, side)
        for number, place in enumerate(rng.random((len(chosen), 2)))  # a pair's square grows where it lies
        for side in TEMPLATE_SIZE * np.sqrt(SHARES)
        for x, y in [side / 2 + place * (TEMPLATE_SIZE - side)]
    ]
    cosines = [outcome.cosines["N-N"][chosen], *_covered_cosines(protocol, embed, outcome, chosen, covers).T]
    results = {}
    for share, at_share in zip((0, *SHARES), cosines, strict=True):
        hits = decided_rightly(at_share, protocol.pairs.same[chosen], contiguous_folds(len(chosen)))
        outcome.hits[f"{share:.0%} covered"] = hits
        results[f"{share:g}"] = {"accuracy": float(hits.mean()), "accuracy_interval": interval(hits)}
    return results


def _dependence_map(protocol: Verification, embed: Embed, outcome: Verified, rng: np.random.Generator) -> list:
    """Rows from the top: how far a match's cosine falls, on average, when a small square hides that place."""
    chosen, squares = rng.permutation(np.flatnonzero(protocol.pairs.same))[:MAP_PAIRS], drawn_squares()
    centres = MAP_SQUARE / 2 * np.arange(1, MAP_CELLS + 1)
    covers = [
        Cover("square", squares[number % len(squares)], x, y, MAP_SQUARE, MAP_SQUARE)
        for number in range(len(chosen))
        for y in centres
        for x in centres
    ]
    falls = outcome.cosines["N-N"][chosen, None] - _covered_cosines(protocol, embed, outcome, chosen, covers)
    return falls.mean(axis=0).reshape(MAP_CELLS, MAP_CELLS).tolist()


def _covered_cosines(
    protocol: Verification, embed: Embed, outcome: Verified, chosen: np.ndarray, covers: list[Cover]
) -> np.ndarray:
    """(pairs, covers of each): the clean left face against the right one under each of the pair's covers."""
    left, right = protocol.settings["N-N"][chosen].T
    covered = to_unit_length(embed(Views(protocol.faces, right.repeat(len(covers) // len(chosen)), covers)))
    return np.vecdot(covered.reshape(len(chosen), -1, covered.shape[1]), outcome.embeddings[left, None])
