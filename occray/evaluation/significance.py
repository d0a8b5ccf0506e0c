"""How far a share can be trusted, and whether one model's differs from another's."""

from math import sqrt
from typing import Any

import numpy as np

Z = 1.959964  # 95%


def interval(hits: np.ndarray) -> list[float]:
    """Wilson's 95% interval for the share of hits."""
    count, found = len(hits), int(hits.sum())
    reach = Z * sqrt(found * (count - found) / count + Z**2 / 4)
    return [(found + Z**2 / 2 + sign * reach) / (count + Z**2) for sign in (-1, 1)]


def mcnemar(hits: np.ndarray, others: np.ndarray) -> dict[str, Any]:
    """The exact two-sided test, on the cases that just one of two models gets right."""
    from scipy.special import bdtr  # only a comparison waits for SciPy

    wins, losses = int((hits & ~others).sum()), int((others & ~hits).sum())
    p = min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))
    return {"difference": (wins - losses) / len(hits), "wins": wins, "losses": losses, "p": p}
