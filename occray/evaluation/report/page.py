"""The report: one HTML page that needs no other file, no network and no script."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from occray.evaluation.outcome import COMPARISON_HEADER, Outcome, comparison_cells, printable
from occray.evaluation.protocols.verification import Verification, Verified
from occray.evaluation.report import examples, plots

MOST_MODELS = len(plots.COLOURS)
SIGNIFICANT = 0.05


@dataclass(frozen=True)
class Scored:
    """A model, with an outcome for each protocol."""

    name: str
    outcomes: list[Outcome]
    image_size: int
    attention: Callable[[np.ndarray], np.ndarray] | None


class Panel(NamedTuple):
    caption: str
    picture: str
    model: int | None = None


class Line(NamedTuple):
    """A model's part of a table's row."""

    cells: list[str]
    verdict: str = ""  # better or worse than the first model, if significantly


class Page:
    """`pairs` is the first protocol, if that is a verification."""

    def __init__(self, test_set: str, models: list[Scored], pairs: Verification | None) -> None:
        self.test_set, self.models, self.pairs = test_set, models, pairs
        self._by_protocol = [list(outcomes) for outcomes in zip(*(model.outcomes for model in models), strict=True)]
        self._verified = [outcome for outcome in self._by_protocol[0] if isinstance(outcome, Verified)]

    def html(self, with_faces: bool) -> str:
        environment = Environment(
            loader=PackageLoader(__package__, "."),
            autoescape=True,
            undefined=StrictUndefined,
            finalize=lambda value: value if hasattr(value, "__html__") else _as_text(value),
            trim_blocks=True,
            lstrip_blocks=True,
        )
        return environment.get_template("page.html").render(page=self, with_faces=with_faces, colours=plots.COLOURS)

    @cached_property
    def tables(self) -> list[tuple[str, list[str], dict[str, list[Line]]]]:
        """Each table's title, header and rows, with a line for each model."""
        merged = []
        for outcomes in self._by_protocol:
            tests: list[dict] = [{}, *(outcome.against(outcomes[0]) for outcome in outcomes[1:])]
            for title, first in {table.title: table for outcome in outcomes for table in outcome.tables}.items():
                compared = len(outcomes) > 1 and any(label in outcomes[0].hits for label in first.rows)
                header = first.header + COMPARISON_HEADER * compared
                own: list[dict] = [
                    next((t.rows for t in outcome.tables if t.title == title), {}) for outcome in outcomes
                ]
                rows = {
                    label: [
                        _line(rows.get(label, []), test.get(label), len(header))
                        for rows, test in zip(own, tests, strict=True)
                    ]
                    for label in first.rows
                }
                merged.append((title, header, rows))
        return merged

    @cached_property
    def rocs(self) -> list[Panel]:
        return [Panel(name, plots.roc(each, name)) for each in self._by_protocol for name in each[0].rocs]

    @cached_property
    def cmcs(self) -> list[Panel]:
        return [Panel(name, plots.cmc(each, name)) for each in self._by_protocol for name in each[0].cmcs]

    @cached_property
    def occlusion(self) -> list[Panel]:
        if not self._studies:
            return []
        shares = plots.by_share_covered([study["by_share_covered"] for study in self._studies])
        return [
            Panel("A square on the right face", shares),
            *(
                Panel(setting, plots.by_occluder([each.figures[setting]["by_occluder"] for each in self._verified]))
                for setting in ("N-O", "O-O")
            ),
        ]

    @cached_property
    def dependence(self) -> list[Panel]:
        maps = np.array([study["dependence_map"] for study in self._studies])
        return [Panel("", plots.dependence(falls, maps.max()), model) for model, falls in enumerate(maps)]

    @cached_property
    def t_sne(self) -> list[Panel]:
        return [Panel("", examples.t_sne(self.pairs, each), n) for n, each in enumerate(self._verified) if self.pairs]

    @cached_property
    def attention(self) -> list[Panel]:
        return [
            Panel("", examples.attention(self.pairs, model.attention, model.image_size), number)
            for number, model in enumerate(self.models)
            if self.pairs and model.attention
        ]

    def mistakes(self, model: int) -> Iterator[tuple[str, list[examples.Mistake]]]:
        assert self.pairs
        for setting in self.pairs.settings:
            for kind, same in {"false matches": False, "misses": True}.items():
                yield f"{setting}: worst {kind}", examples.worst(self.pairs, self._verified[model], setting, same)

    @property
    def _studies(self) -> list[dict]:
        return [each.figures["occlusion_study"] for each in self._verified if "occlusion_study" in each.figures]


def _line(cells: list[str], test: dict | None, width: int) -> Line:
    if not test:
        return Line(cells + [""] * (width - len(cells)))
    is_better = (test["difference"] > 0) != ("lower_is_better" in test)
    verdict = "" if test["p"] >= SIGNIFICANT else "better" if is_better else "worse"
    return Line(cells + comparison_cells(test), verdict)


def _as_text(value: object) -> str:
    """A file's name may hold bytes that are not text, or marks that reverse the text after it."""
    return text if (text := str(value)).isprintable() else printable(text)
