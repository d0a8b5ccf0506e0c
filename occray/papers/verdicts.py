"""What the papers claim, and whether the runs bear it out."""

from math import hypot, sqrt
from typing import Any

import numpy as np

from occray.evaluation.outcome import Table, percent, points_within
from occray.evaluation.significance import Z, standard_error
from occray.sweeps.ranking import VIEWS

Hits = dict[str, dict[str, np.ndarray]]  # by row and view: (seeds, pairs), whether each pair was decided rightly
Found = dict[str, Any]

_CLEAN, _OCCLUDED = VIEWS[:1], VIEWS[1:]
CLAIMS = (  # whose it is, the better row, the worse one, and where
    ("BFL", "hybrid", "baseline", _OCCLUDED),
    ("BFL", "baseline", "hybrid", _CLEAN),
    ("BFL", "bfl", "baseline", VIEWS),
    ("BFL", "bfl", "hybrid", VIEWS),
    ("BFL", "bfl-0.1", "bfl-0.9", _CLEAN),
    ("BFL", "bfl-0.9", "bfl-0.1", ("O-O",)),
    ("OREO", "oan", "backbone", _CLEAN),
    ("OREO", "obs", "backbone", _CLEAN),
    ("OREO", "obs-stl", "obs", _CLEAN),
    ("OREO", "oreo", "backbone", _CLEAN),
    ("occray", "oreo", "backbone", _OCCLUDED),  # the paper tests no pasted occluders
    ("occray", "oreo-bfl", "oreo", _OCCLUDED),
    ("occray", "robust", "bfl", VIEWS),
)


def accuracies(by_view: dict[str, np.ndarray]) -> dict[str, Found]:
    by_seed = {view: hits.mean(axis=1) for view, hits in by_view.items()}
    return {
        view: {"accuracy": float(each.mean()), "seed_std": _spread(each), "by_seed": each.tolist()}
        for view, each in by_seed.items()
    }


def verdicts(hits: Hits) -> list[Found]:
    return [
        {"of": source, "better": better, "worse": worse, "view": view, **_compared(hits, better, worse, view)}
        for source, better, worse, views in CLAIMS
        if {better, worse} <= hits.keys()
        for view in views
        if view in hits[better]
    ]


def _compared(hits: Hits, better: str, worse: str, view: str) -> Found:
    """The interval allows for the choice of pairs and of seeds. All rows lend their spread, as three seeds are few."""
    ahead, behind = hits[better][view], hits[worse][view]
    gains = ahead.mean(axis=0) - behind.mean(axis=0)  # (pairs,)
    spreads = [spread for row in hits.values() if (spread := _spread(row[view].mean(axis=1))) is not None]
    seed_error = sqrt(np.square(spreads or [0]).mean() * (1 / len(ahead) + 1 / len(behind)))
    gain, reach = float(gains.mean()), Z * hypot(standard_error([gains]), seed_error)
    verdict = "holds" if gain > reach else "fails" if gain < -reach else "unclear"
    return {"difference": gain, "interval": [gain - reach, gain + reach], "verdict": verdict}


def _spread(by_seed: np.ndarray) -> float | None:
    return float(by_seed.std(ddof=1)) if len(by_seed) > 1 else None


def scored_views(rows: dict[str, Found]) -> list[str]:
    return [view for view in VIEWS if view in next(iter(rows.values()))]


def tables(rows: dict[str, Found], claims: list[Found]) -> list[Table]:
    views = scored_views(rows)
    figures = {
        name: [
            *(str(row["seeds"]), str(row["epochs"]), f"{row['minutes']:.1f}"),
            *(percent(row[view]["accuracy"], row[view]["seed_std"]) for view in views),
        ]
        for name, row in rows.items()
    }
    outcomes = {
        "{of}: {better} beats {worse} on {view}".format(**claim): [points_within(claim), claim["verdict"]]
        for claim in claims
    }
    return [
        Table("Accuracy in %, ± s.d. over seeds", ["seeds", "epochs", "minutes", *views], figures),
        Table("Claims", ["Δ points (95%)", "verdict"], outcomes),
    ]
