"""How far a share can be trusted, and whether one model's differs from another's."""

from math import erfc, sqrt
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
    return paired([hits.astype(int) - others]) | {"wins": wins, "losses": losses, "p": p}


def paired(groups: list[np.ndarray]) -> dict[str, Any]:
    """The mean of the groups' mean differences, with its 95% interval and p by the normal approximation.

    For those two, each group gains a win and a loss (Bonett and Price), or a few equal cases would seem certain.
    """
    padded = [np.append(each, [-1, 1]) for each in groups]
    mean, centre = (float(np.mean([each.mean() for each in cases])) for cases in (groups, padded))
    error, most = standard_error(padded), max(float(abs(each).max()) for each in padded)
    within = [max(-most, min(mean, centre - Z * error)), min(most, max(mean, centre + Z * error))]
    return {"difference": mean, "interval": within, "p": erfc(abs(centre) / error / sqrt(2))}


def standard_error(groups: list[np.ndarray]) -> float:
    """Of the mean of the groups' means."""
    return sqrt(sum(each.var() / len(each) for each in groups)) / len(groups)
