"""IJB-B and IJB-C: templates of many faces, compared 1:1 and searched 1:N among strangers."""

from typing import Any

import numpy as np

from occray.evaluation.metrics import Roc
from occray.evaluation.outcome import Outcome, Table, percent
from occray.evaluation.search import Gallery
from occray.evaluation.sets.ijb import IjbLists
from occray.evaluation.templates import PairScorer, pool, share_of_medium
from occray.evaluation.views import Embed, Faces, Views, lengths

FARS = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
FPIRS = (1e-3, 1e-2, 1e-1)
RANKS = (1, 5, 10)


class Ijb:
    def __init__(self, faces: Faces, lists: IjbLists) -> None:
        self.views, self._lists = Views.plain(faces), lists

    def score(self, embed: Embed) -> Outcome:
        return score_templates(self._lists, embed(self.views))


def score_templates(lists: IjbLists, embeddings: np.ndarray) -> Outcome:
    """Embedding takes hours and pooling seconds, so one pass gives every way of pooling."""
    to_unit, by_medium = 1 / lengths(embeddings), share_of_medium(lists.template, lists.medium)
    poolings = {"mean": to_unit, "media": to_unit * by_medium, "weighted": lists.detector_score * by_medium}
    score_pairs = None if lists.pairs is None else PairScorer(*lists.pairs[:2])
    outcome, verified, searched = Outcome(), {}, {}
    for name, weights in poolings.items():
        templates = pool(embeddings, lists.template, weights)
        outcome.figures[name] = figures = {}
        if score_pairs and lists.pairs:
            cosines, same = score_pairs(templates), lists.pairs[2]
            roc = Roc(cosines, same)
            figures["1:1"], outcome.rocs[name] = {**roc.figures(FARS), "pairs": len(same)}, roc.curve()
            verified[f"1:1 {name}"] = [*map(percent, figures["1:1"]["tar_at_far"].values()), percent(roc.auc())]
        if lists.galleries:
            figures["1:N"], outcome.hits[f"1:N {name}"] = _search(lists, templates)
            cmc = figures["1:N"]["cmc"]
            outcome.cmcs[name] = {"mixed probes": cmc}
            shares = [*(cmc[rank - 1] for rank in RANKS), *figures["1:N"]["tpir_at_fpir"].values()]
            searched[f"1:N {name}"] = list(map(percent, shares))
    tables = [
        Table("Verification of templates", [*(f"TAR % @{far:g}" for far in FARS), "AUC %"], verified),
        Table(
            "Open-set search, the mean over galleries",
            [*(f"rank-{rank} %" for rank in RANKS), *(f"TPIR % @{fpir:g}" for fpir in FPIRS)],
            searched,
        ),
    ]
    outcome.tables = [table for table in tables if table.rows]
    return outcome


def _search(lists: IjbLists, templates: np.ndarray) -> tuple[dict[str, Any], np.ndarray]:
    """The figures, and whether each enrolled probe's person came first."""
    assert lists.probes is not None
    probes, subjects = lists.probes
    searches = [
        Gallery(templates[enrolled], people).search(templates[probes], subjects) for enrolled, people in lists.galleries
    ]
    cmc = np.mean([search.cmc() for search in searches], axis=0).tolist()
    tpirs: dict[str, list[Any]] = {f"{fpir:g}": [search.tpir(fpir) for search in searches] for fpir in FPIRS}
    means = {fpir: None if None in each else float(np.mean(each)) for fpir, each in tpirs.items()}
    hits = np.concatenate([search.rank[search.rank > 0] == 1 for search in searches])
    return {"rank1": cmc[0], "tpir_at_fpir": means, "cmc": cmc, "probes": len(probes)}, hits
