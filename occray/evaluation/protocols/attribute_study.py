"""OREO's study of real occlusions: how much rank-1 falls when the probe has an attribute and the gallery does not."""

from typing import Any

import numpy as np

from occray.data.attribute_names import OCCLUDING
from occray.errors import OccrayError
from occray.evaluation.outcome import Outcome, Table, percent, percent_within
from occray.evaluation.search import Gallery
from occray.evaluation.significance import interval, mcnemar, standard_error
from occray.evaluation.views import Embed, Faces, Views, to_unit_length

STUDIED = (*OCCLUDING, "Smiling")  # the last is the control


class AttributeStudy:
    def __init__(self, faces: Faces, labels: dict[str, np.ndarray], seed: int) -> None:
        """`labels` has (faces,) 1, 0 or unknown for each attribute."""
        assert faces.people is not None
        chosen = {
            name: _choose(faces.people, labels[name], np.random.default_rng([seed, number]))
            for number, name in enumerate(STUDIED)
            if name in labels
        }
        chosen = {name: triples for name, triples in chosen.items() if len(triples) > 1}
        if not chosen:
            raise OccrayError(
                "the attribute study needs two people who each have a face with one of its attributes and two without; "
                "give more faces, or their labels with --attributes FILE."
            )
        used = np.unique(np.concatenate(list(chosen.values())))
        self.views = Views.plain(faces.only(used))
        self._triples = {name: np.searchsorted(used, triples) for name, triples in chosen.items()}

    def score(self, embed: Embed) -> Outcome:
        embeddings, outcome, rows = to_unit_length(embed(self.views)), Outcome(), {}
        results: dict[str, Any] = {}
        drops = {}
        for name, triples in self._triples.items():
            people = np.arange(len(triples))
            gallery = Gallery(embeddings[triples[:, 0]], people)
            figures = results[name] = dict[str, Any](identities=len(people))
            for side, probes in zip(("without", "with"), triples.T[1:], strict=True):
                found, label = gallery.search(embeddings[probes], people), f"{name}, {side}"
                outcome.hits[label], outcome.cmcs.setdefault(name, {})[side] = hits, cmc = found.rank == 1, found.cmc()
                figures[side] = {"rank1": cmc[0], "rank1_interval": interval(hits), "cmc": cmc}
                rows[label] = [f"{len(people):,}", percent_within(cmc[0], interval(hits)), ""]
            without, having = outcome.hits[f"{name}, without"], outcome.hits[f"{name}, with"]
            test, drops[name] = mcnemar(without, having), without.astype(int) - having
            figures |= {"drop": test["difference"], "drop_se": standard_error([drops[name]]), "drop_p": test["p"]}
            rows[label][-1] = percent(figures["drop"], figures["drop_se"])

        adp = adp_se = None
        if set(OCCLUDING) <= set(results):
            adp = float(np.mean([results[name]["drop"] for name in OCCLUDING]))
            outcome.drops["ADP"] = [drops[name] for name in OCCLUDING]
            adp_se = standard_error(outcome.drops["ADP"])
        outcome.figures = {"attributes": results, "adp": adp, "adp_se": adp_se}
        rows["ADP"] = ["", "", percent(adp, adp_se)]
        outcome.tables.append(Table("Attribute study", ["identities", "rank-1 % (95%)", "drop ± s.e."], rows))
        return outcome


def _choose(people: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(people, 3) faces: the gallery's, a probe without the attribute and one with it, for those who have all."""
    faces_of: dict[int, tuple[list[int], list[int]]] = {}
    for face in rng.permutation(np.flatnonzero(labels >= 0)).tolist():
        faces_of.setdefault(people[face], ([], []))[labels[face]].append(face)
    triples = [[*without[:2], having[0]] for without, having in faces_of.values() if len(without) > 1 and having]
    return np.array(triples, int).reshape(-1, 3)
