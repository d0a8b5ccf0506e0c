"""BFL's three settings: N-N is the plain pairs, N-O occludes each right face, and O-O both faces."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from occray.evaluation.metrics import FAR_TARGETS, Roc, auc, decided_rightly, verification_metrics
from occray.evaluation.outcome import TOO_FEW, Outcome, Table, percent, percent_within
from occray.evaluation.search import Gallery
from occray.evaluation.sets.pairs import Pairs
from occray.evaluation.significance import interval
from occray.evaluation.views import Embed, Faces, Views, pair_cosines, to_unit_length
from occray.occlusion.placement import Occluders

MOST_PROBES = 20_000  # of a CMC


@dataclass(kw_only=True)
class Verified(Outcome):
    embeddings: np.ndarray  # of the protocol's views, of unit length
    cosines: dict[str, np.ndarray] = field(default_factory=dict)  # by setting


class Verification:
    """The clean faces are the first views. An occluded one follows for each side of each pair."""

    def __init__(self, faces: Faces, pairs: Pairs, occluders: Occluders | None, seed: int) -> None:
        self.pairs, self.occluders, self.seed = pairs, occluders, seed
        used, clean = np.unique(pairs.faces, return_inverse=True)
        self.faces = faces.only(used)
        self.settings = {"N-N": clean}  # (pairs, 2) views
        self.views = Views.plain(self.faces)
        if occluders:
            covers = [occluders.choose(np.random.default_rng([seed, side])) for side in range(clean.size)]
            occluded = len(used) + np.arange(clean.size).reshape(-1, 2)
            self.settings |= {"N-O": np.stack([clean[:, 0], occluded[:, 1]], axis=1), "O-O": occluded}
            self.views = Views(self.faces, np.append(self.views.face, clean), [*self.views.covers, *covers])

    def score(self, embed: Embed) -> Verified:
        outcome, same = Verified(embeddings=to_unit_length(embed(self.views))), self.pairs.same
        for setting, views in self.settings.items():
            outcome.cosines[setting] = cosines = pair_cosines(outcome.embeddings, *views.T)
            outcome.hits[setting] = decided_rightly(cosines, same, self.pairs.fold)
            if self.pairs.has_both_kinds:
                outcome.rocs[setting] = Roc(cosines, same).curve()
            outcome.figures[setting] = verification_metrics(cosines, same, self.pairs.fold) | {
                "pairs": len(same),
                "occluders": self.occluders.name if self.occluders and setting != "N-N" else None,
            }
        outcome.tables.append(self._main_table(outcome.figures))
        outcome.tables.append(_thresholds_table(outcome.figures))
        if self.occluders:
            self._split_by_occluder(outcome)
        return outcome

    def add_rates_at(self, threshold: float, outcome: Verified) -> None:
        """What `verify` would do on these pairs with the model's own threshold."""
        rows = {}
        for setting, cosines in outcome.cosines.items():
            roc = Roc(cosines, self.pairs.same)
            rates = {"threshold": threshold, "far": roc.far(threshold), "tar": roc.tar(threshold)}
            outcome.figures[setting]["at_stored_threshold"] = rates
            rows[f"{setting} pairs"] = [f"{threshold:.3f}", percent(rates["far"]), percent(rates["tar"])]
        outcome.tables.append(Table("At the model's stored threshold", ["cosine", "FAR %", "TAR %"], rows))

    def add_cmc(self, outcome: Verified) -> None:
        """Each person's first clean face is the gallery, and the views of their other faces are the probes."""
        if (people := self.faces.people) is None:
            return
        enrolled = np.unique(people, return_index=True)[1]
        gallery, probes = Gallery(outcome.embeddings[enrolled], people[enrolled]), ~np.isin(self.views.face, enrolled)
        clean = np.arange(len(self.views)) < len(self.faces)
        for kind, of_kind in {"clean probes": clean, "occluded probes": ~clean}.items():
            if len(views := np.flatnonzero(probes & of_kind)[:MOST_PROBES]):
                found = gallery.search(outcome.embeddings[views], people[self.views.face[views]])
                outcome.cmcs.setdefault(f"Among {len(enrolled):,} people", {})[kind] = found.cmc()

    def _main_table(self, results: dict[str, Any]) -> Table:
        rows = {
            setting: [
                *(percent(figures[name], figures[f"{name}_std"]) for name in ("accuracy", "auc", "eer")),
                *(percent(tar, figures["tar_at_far_std"][far], 1) for far, tar in figures["tar_at_far"].items()),
            ]
            for setting, figures in results.items()
        }
        title = f"{len(self.pairs):,} pairs, ± s.d. over {self.pairs.fold.max() + 1} folds"
        title += f"; occluders: {self.occluders.name}" if self.occluders else ""
        if not self.pairs.has_both_kinds:
            title += f". They are all {'' if self.pairs.same[0] else 'mis'}matches, so this accuracy means nothing"
        return Table(title, ["accuracy %", "AUC %", "EER %", *(f"TAR % @{far:g}" for far in FAR_TARGETS)], rows)

    def _split_by_occluder(self, outcome: Verified) -> None:
        """Each pair keeps the decision that it got in the whole set, as one system has one threshold."""
        rows = {}
        for setting in ("N-O", "O-O"):
            covers = ([self.views.covers[view] for view in pair] for pair in self.settings[setting].tolist())
            kinds = np.array(["+".join(sorted(cover.kind for cover in pair if cover)) for pair in covers])
            outcome.figures[setting]["by_occluder"] = by_kind = {}
            for kind in np.unique(kinds).tolist():
                chosen, label = kinds == kind, f"{setting} {kind}"
                hits, same = outcome.hits[setting][chosen], self.pairs.same[chosen]
                area = auc(outcome.cosines[setting][chosen], same) if 0 < same.mean() < 1 else None
                accuracy, within = float(hits.mean()), interval(hits)
                by_kind[kind] = {"accuracy": accuracy, "accuracy_interval": within, "auc": area, "pairs": len(hits)}
                rows[label] = [f"{len(hits):,}", percent_within(accuracy, within), percent(area)]
                outcome.hits[label] = hits
        outcome.tables.append(Table("By kind of occluder", ["pairs", "accuracy % (95%)", "AUC %"], rows))


def _thresholds_table(results: dict[str, Any]) -> Table:
    rows = {
        f"{setting} cosine": [TOO_FEW if at is None else f"{at:.3f}" for at in figures["threshold_at_far"].values()]
        for setting, figures in results.items()
    }
    return Table("Thresholds", [f"FAR {far:g}" for far in FAR_TARGETS], rows)
