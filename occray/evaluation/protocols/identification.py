"""Closed-set identification, split by any columns: a pose grid, or error rates for each group of people."""

from typing import Any

import numpy as np

from occray.errors import OccrayError
from occray.evaluation.outcome import Outcome, Table, percent, percent_within
from occray.evaluation.search import Gallery, Search
from occray.evaluation.significance import interval
from occray.evaluation.views import Embed, Faces, Views, to_unit_length

FMRS = (1e-3, 1e-2, 1e-1)  # the first that the set can measure fixes the threshold


class Identification:
    def __init__(self, faces: Faces, enrolled: np.ndarray | None, columns: dict[str, list[str]]) -> None:
        """`enrolled` marks the gallery, by default each person's first face. `columns` has a value for each face."""
        assert faces.people is not None
        if enrolled is None:
            enrolled = np.isin(np.arange(len(faces)), np.unique(faces.people, return_index=True)[1])
        if strangers := np.flatnonzero(~np.isin(faces.people, faces.people[enrolled])).tolist():
            raise OccrayError(
                f"the gallery lacks the person in {faces.names[strangers[0]]!r}; change --gallery or the table."
            )
        if enrolled.all() or len(np.unique(faces.people)) < 2:
            raise OccrayError("identification needs two people, and a face outside the gallery; give more faces.")
        self.views, self._people, self._enrolled, self._columns = Views.plain(faces), faces.people, enrolled, [*columns]
        self._groups: dict[tuple[str, ...], list[int]] = {}  # probes by their values
        for probe, face in enumerate(np.flatnonzero(~enrolled).tolist() if columns else []):
            self._groups.setdefault(tuple(column[face] for column in columns.values()), []).append(probe)

    def score(self, embed: Embed) -> Outcome:
        embeddings = to_unit_length(embed(self.views))
        gallery = Gallery(embeddings[self._enrolled], self._people[self._enrolled])
        probes = embeddings[~self._enrolled], self._people[~self._enrolled]
        found = gallery.search(*probes)
        threshold = next((at for fmr in FMRS if (at := gallery.threshold(*probes, fmr)) is not None), None)
        fmrs = None if threshold is None else gallery.false_matches(*probes, threshold) / (len(gallery.people) - 1)
        outcome, rows = Outcome(), {}

        def measure(label: str, chosen: Any) -> dict[str, Any]:
            part = Search(found.rank[chosen], found.own[chosen], found.best_other[chosen])
            outcome.hits[label] = hits = part.rank == 1
            cmc = part.cmc()
            fnmr, fmr = (None, None) if fmrs is None else (float((part.own <= threshold).mean()), fmrs[chosen].mean())
            within = interval(hits)
            rows[label] = [f"{len(hits):,}", percent_within(cmc[0], within), percent(cmc[4], digits=1)]
            rows[label] += [percent(fnmr, digits=1), percent(fmr, digits=3)]
            return {
                "probes": len(hits),
                "rank1": cmc[0],
                "rank1_interval": within,
                "fnmr": fnmr,
                "fmr": fmr,
                "cmc": cmc,
            }

        outcome.figures = {"identities": len(gallery.people), "threshold": threshold, "all": measure("all", np.s_[:])}
        outcome.figures["groups"] = {
            self._label(values): {"values": dict(zip(self._columns, values, strict=True))}
            | measure(self._label(values), self._groups[values])
            for values in sorted(self._groups, key=lambda values: [*map(_natural, values)])
        }
        outcome.cmcs["Identification"] = {"all probes": found.cmc()}
        title = f"Identification among {len(gallery.people):,} people; FNMR and FMR at one threshold for all"
        outcome.tables.append(Table(title, ["probes", "rank-1 % (95%)", "rank-5 %", "FNMR %", "FMR %"], rows))
        if len(self._columns) == 2:
            outcome.tables.append(self._grid(outcome))
        return outcome

    def _label(self, values: tuple[str, ...]) -> str:
        return ", ".join(f"{name}={value}" for name, value in zip(self._columns, values, strict=True))

    def _grid(self, outcome: Outcome) -> Table:
        across, down = (sorted(set(values), key=_natural) for values in zip(*self._groups, strict=True))
        rank1 = {values: percent(outcome.hits[self._label(values)].mean(), digits=1) for values in self._groups}
        rows = {f"{self._columns[1]} {y}": [rank1.get((x, y), "-") for x in across] for y in down}
        return Table(f"Rank-1 % by {' and '.join(self._columns)}", across, rows)


def _natural(value: str) -> tuple[float, str]:
    try:
        return float(value), value
    except ValueError:
        return np.inf, value
