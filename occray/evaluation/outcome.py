"""What a protocol finds for one model, in the forms that JSON, a terminal and the report need."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from occray.evaluation.significance import mcnemar, paired

TOO_FEW = "too few"
COMPARISON_HEADER = ["Δ points (95%)", "p"]


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: dict[str, list[str]]  # cells by the row's label

    def __str__(self) -> str:
        lines = [["", *self.header], *([label, *cells] for label, cells in self.rows.items())]
        lines = [[printable(cell) for cell in line] for line in lines]
        first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        aligned = ("  ".join([label.ljust(first), *map(str.rjust, cells, widths)]) for label, *cells in lines)
        return "\n".join([printable(self.title), *aligned])


@dataclass
class Outcome:
    figures: dict[str, Any] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)
    hits: dict[str, np.ndarray] = field(default_factory=dict)  # by a row's label: which of its cases were got right
    drops: dict[str, list[np.ndarray]] = field(default_factory=dict)  # a mean over groups of cases; lower is better
    rocs: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    cmcs: dict[str, dict[str, list[float]]] = field(default_factory=dict)  # by panel and kind of probe

    def against(self, other: "Outcome") -> dict[str, dict[str, Any]]:
        """A paired test for each row."""
        tests = {label: mcnemar(hits, other.hits[label]) for label, hits in self.hits.items()}
        for label, groups in self.drops.items():
            tests[label] = paired([*map(np.subtract, groups, other.drops[label])]) | {"lower_is_better": True}
        return tests


def percent(share: float | None, spread: float | None = None, digits: int = 2) -> str:
    if share is None:
        return TOO_FEW
    return f"{100 * share:.{digits}f}" + ("" if spread is None else f" ± {100 * spread:.{digits}f}")


def percent_within(share: float, interval: list[float]) -> str:
    return f"{100 * share:.1f} ({100 * interval[0]:.0f}–{100 * interval[1]:.0f})"


def points_within(test: dict[str, Any]) -> str:
    return "{:+.2f} ({:+.1f} to {:+.1f})".format(*(100 * each for each in (test["difference"], *test["interval"])))


def comparison_cells(test: dict[str, Any]) -> list[str]:
    return [points_within(test), "< 0.001" if test["p"] < 0.001 else f"{test['p']:.3f}"]


def printable(text: str) -> str:
    """A name cannot move the cursor, or begin a line of its own."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
