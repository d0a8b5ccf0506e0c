"""Each row's accuracy, as one picture."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from occray.papers.verdicts import scored_views
from occray.sweeps.plots import as_png
from occray.sweeps.ranking import VIEWS

TITLES = dict(zip(VIEWS, ("Clean (N-N)", "One face occluded (N-O)", "Both occluded (O-O)"), strict=True))


def accuracy_plot(rows: dict[str, dict[str, Any]]) -> bytes:
    """A PNG with a bar for each row's mean, from chance, and a dot for each seed."""
    views = scored_views(rows)
    figure = Figure((1 + 2.8 * len(views), 0.9 + 0.36 * len(rows)), layout="constrained")
    panels = figure.subplots(1, len(views), sharey=True, squeeze=False)[0]
    for axes, view in zip(panels, views, strict=True):
        for place, (name, row) in enumerate(rows.items()):
            seeds = 100 * np.array(row[view]["by_seed"])
            axes.barh(place, seeds.mean(), color="#56b4e9" if name == "robust" else "#cccccc")
            axes.plot(seeds, [place] * len(seeds), ".", color="#333333", markersize=4)
            axes.text(51, place, f"{seeds.mean():.1f}", va="center")
        axes.set(title=TITLES[view], xlim=(50, 100), xlabel="accuracy, %")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(rows)), list(rows))
    panels[0].invert_yaxis()
    return as_png(figure)
