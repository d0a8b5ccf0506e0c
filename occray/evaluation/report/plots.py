"""The report's plots. A model is only a colour here: its name, which is the user's text, stays in the page."""

import io
from base64 import b64encode
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from occray.data.drawn_faces import draw_face
from occray.evaluation.outcome import Outcome
from occray.evaluation.protocols.occlusion_study import MAP_SQUARE
from occray.occlusion.placement import TEMPLATE_SIZE

COLOURS = [to_hex(colour) for colour in colormaps["tab10"](range(10))]
LINE_STYLES: tuple[Any, ...] = ("-", "--")


def roc(outcomes: list[Outcome], panel: str) -> str:
    axes = _axes("false accept rate", "true accept rate")
    for outcome, colour in zip(outcomes, COLOURS, strict=False):
        axes.semilogx(*outcome.rocs[panel], color=colour)
    axes.set_ylim(0, 1.01)
    return _picture(axes)


def cmc(outcomes: list[Outcome], panel: str) -> str:
    axes = _axes("rank", "probes found")
    for outcome, colour in zip(outcomes, COLOURS, strict=False):
        for curve, style in zip(outcome.cmcs[panel].values(), LINE_STYLES, strict=False):
            axes.plot(range(1, len(curve) + 1), curve, style, color=colour)
    kinds = list(outcomes[0].cmcs[panel])
    axes.legend([Line2D([], [], linestyle=style, color="grey") for style in LINE_STYLES[: len(kinds)]], kinds)
    axes.set(xticks=[1, 5, 10, 15, 20], ylim=(0, 1.01))
    return _picture(axes)


def by_occluder(splits: list[dict[str, Any]]) -> str:
    axes, kinds = _axes("kind of occluder", "accuracy"), list(splits[0])
    for number, (split, colour) in enumerate(zip(splits, COLOURS, strict=False)):
        places = np.arange(len(kinds)) + 0.6 * ((number + 0.5) / len(splits) - 0.5)
        accuracy, low, high = _accuracies(split)
        axes.vlines(places, low, high, color=colour, alpha=0.5)
        axes.plot(places, accuracy, "o", color=colour, markersize=4)
    slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if len(kinds) > 4 else {}
    axes.set_xticks(range(len(kinds)), kinds, **slanted)
    axes.set_xlim(-0.5, len(kinds) - 0.5)
    return _picture(axes)


def by_share_covered(studies: list[dict[str, Any]]) -> str:
    axes = _axes("share of the face covered", "accuracy")
    for study, colour in zip(studies, COLOURS, strict=False):
        shares, (accuracy, low, high) = list(map(float, study)), _accuracies(study)
        axes.fill_between(shares, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.plot(shares, accuracy, "o-", color=colour, markersize=3)
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return _picture(axes)


def dependence(falls: np.ndarray, largest: float) -> str:
    """Over a drawn face, so that it shows nobody."""
    axes, edge = _axes(), MAP_SQUARE / 4
    inner, whole = (edge, TEMPLATE_SIZE - edge, TEMPLATE_SIZE - edge, edge), (0, TEMPLATE_SIZE, TEMPLATE_SIZE, 0)
    heat = axes.imshow(falls, "inferno", vmin=0, vmax=max(largest, 1e-6), extent=inner, interpolation="bilinear")
    axes.imshow(draw_face(0, 1).convert("L"), "gray", extent=whole, alpha=0.3)
    axes.figure.colorbar(heat, label="fall of a match's cosine")
    return _picture(axes)


def t_sne(embeddings: np.ndarray, people: np.ndarray, occluded: np.ndarray) -> str:
    from sklearn.manifold import TSNE  # it takes a second to import

    perplexity = min(20, (len(people) - 1) / 3)
    # The points are few, and the approximate method's threads stall on a busy machine.
    layout = TSNE(perplexity=perplexity, method="exact", init="random", max_iter=500, random_state=0)
    places = layout.fit_transform(embeddings)
    axes, colours = _axes(), np.array(COLOURS)[np.unique(people, return_inverse=True)[1]]
    marks = {"clean": ("o", ~occluded), "occluded": ("x", occluded)}
    for marker, chosen in marks.values():
        x, y = places[chosen].T
        axes.scatter(x, y, c=colours[chosen].tolist(), marker=marker, s=16, linewidths=1, alpha=0.8)
    keys = [Line2D([], [], linestyle="", marker=marker, color="grey") for marker, _ in marks.values()]
    axes.legend(keys, marks, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False)
    return _picture(axes)


def data_uri(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def _accuracies(parts: dict[str, Any]) -> np.ndarray:
    """(3, parts): the accuracy, and the ends of its interval."""
    return np.array([[part["accuracy"], *part["accuracy_interval"]] for part in parts.values()]).T


def _axes(across: str = "", up: str = "") -> Axes:
    axes = Figure(figsize=(3.7, 3.0), layout="constrained").add_subplot(xlabel=across, ylabel=up)
    if not across:
        axes.set_axis_off()
        return axes
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.locator_params("y", nbins=6, steps=[1, 2, 5, 10])
    return axes


def _picture(axes: Axes) -> str:
    figure, content = axes.get_figure(root=True), io.BytesIO()
    assert figure is not None
    figure.savefig(content, format="svg", metadata={"Date": None})
    return data_uri("svg+xml", content.getvalue())
