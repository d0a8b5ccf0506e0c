"""A sweep's pictures, as PNG."""

import io
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from occray.sweeps.ranking import Row
from occray.sweeps.space import Range, Space

COLUMNS = 4
_AS_TYPED: Any = {"text.parse_math": False}  # a $ in a user's value is not a formula
_STYLES: dict[str, dict[str, Any]] = {
    "finished": {"color": "#0072b2", "label": "finished"},
    "stopped": {"facecolors": "none", "edgecolors": "#888888", "label": "stopped early, at its last validation"},
}


@rc_context(_AS_TYPED)
def settings_plot(rows: list[Row], space: Space) -> bytes:
    columns, lines = min(COLUMNS, len(space)), -(-len(space) // COLUMNS)
    figure = Figure((max(6.4, 3.2 * columns), 2.8 * lines + 0.5), layout="constrained")
    panels = figure.subplots(lines, columns, sharey=True, squeeze=False)
    for axes, (key, domain) in zip(panels.flat, space.items(), strict=False):
        _scatter(axes, rows, [row[key] if isinstance(domain, Range) else str(row[key]) for row in rows], "score")
        axes.set_xlabel(key)
        if isinstance(domain, Range) and domain.log:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("{x:.1g}" if domain.max < 10 * domain.min else "")
        elif isinstance(domain, Range) and isinstance(domain.min, int):
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    for axes in panels[:, 0]:
        axes.set_ylabel("validation score, %")
    for unused in panels.flat[len(space) :]:
        unused.remove()
    return _with_legend(figure)


@rc_context(_AS_TYPED)
def tradeoff_plot(rows: list[Row]) -> bytes:
    figure = Figure((9, 4.4), layout="constrained")
    for axes, view in zip(figure.subplots(1, 2), ("N-O", "O-O"), strict=True):
        _scatter(axes, rows, [row["N-N"] and 100 * row["N-N"] for row in rows], view)
        axes.set(xlabel="clean accuracy (N-N), %", ylabel=f"occluded accuracy ({view}), %")
    return _with_legend(figure)


def _scatter(axes: Axes, rows: list[Row], across: list[Any], up: str) -> None:
    for status, style in _STYLES.items():
        shown = [(x, row) for x, row in zip(across, rows, strict=True) if row["status"] == status and x is not None]
        axes.scatter([x for x, _ in shown], [100 * row[up] for _, row in shown], **style)
        for x, row in shown:
            axes.annotate(row["trial"], (x, 100 * row[up]), (4, 3), textcoords="offset points", size=8)
    axes.margins(0.1)
    axes.grid(alpha=0.25)


def _with_legend(figure: Figure) -> bytes:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=2, frameon=False)
    return as_png(figure)


def as_png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return picture.getvalue()
