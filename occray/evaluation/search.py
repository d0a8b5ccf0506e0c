"""Identification: probes against a gallery, a block at a time, so that memory does not grow with their product."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from occray.evaluation.metrics import Roc, allowed_false_accepts

BLOCK_SCORES = 2**24
MOST_RANKS = 20  # of a CMC


@dataclass(frozen=True)
class Search:
    """For each probe. A tie counts against it, so a model that gives every face one embedding finds nobody."""

    rank: np.ndarray  # of its own person, from 1; 0 if the gallery lacks them
    own: np.ndarray  # the score of its own person
    best_other: np.ndarray

    def cmc(self) -> list[float]:
        """For k from 1: the share of enrolled probes whose person is among the first k."""
        ranks = self.rank[self.rank > 0]
        return [float((ranks <= k).mean()) for k in range(1, MOST_RANKS + 1)]

    def tpir(self, fpir: float) -> float | None:
        """The share of enrolled probes named rightly, while at most `fpir` of the strangers get a name."""
        enrolled = self.rank > 0
        roc = Roc(np.where(enrolled, np.where(self.rank == 1, self.own, -np.inf), self.best_other), enrolled)
        return roc.tar(roc.threshold(fpir))


class Gallery:
    """Unit embeddings with their people. A person's score is the best among their embeddings."""

    def __init__(self, embeddings: np.ndarray, people: np.ndarray) -> None:
        order = np.argsort(people, kind="stable")
        self.embeddings = embeddings[order]
        self.people, self._firsts = np.unique(people[order], return_index=True)

    def scores(self, probes: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Blocks of probes, each with its (probes, people) scores."""
        step = max(1, BLOCK_SCORES // len(self.embeddings))
        for first in range(0, len(probes), step):
            rows = slice(first, first + step)
            scores = probes[rows] @ self.embeddings.T
            one_each = len(self.people) == len(self.embeddings)
            yield rows, scores if one_each else np.maximum.reduceat(scores, self._firsts, axis=1)

    def search(self, probes: np.ndarray, people: np.ndarray) -> Search:
        blocks = [
            (np.where(own > -np.inf, 1 + (others >= own[:, None]).sum(axis=1), 0), own, others.max(axis=1))
            for own, others in self._own_and_others(probes, people)
        ]
        return Search(*map(np.concatenate, zip(*blocks, strict=True)))

    def threshold(self, probes: np.ndarray, people: np.ndarray, far: float) -> float | None:
        """As `Roc.threshold`, over every probe and every other person."""
        allowed = allowed_false_accepts(far, len(probes) * len(self.people) - int(np.isin(people, self.people).sum()))
        highest, floor = np.empty(0, probes.dtype), -np.inf
        for _, others in self._own_and_others(probes, people):
            highest = np.sort(np.concatenate([highest, others[others > floor]]))[-1 - allowed :]
            floor = highest[0] if len(highest) > allowed else floor
        return float(highest[0]) if allowed else None

    def false_matches(self, probes: np.ndarray, people: np.ndarray, threshold: float) -> np.ndarray:
        """(probes,) how many other people score above the threshold."""
        return np.concatenate([(others > threshold).sum(axis=1) for _, others in self._own_and_others(probes, people)])

    def _own_and_others(self, probes: np.ndarray, people: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Blocks of (probes,) and (probes, people) scores, with −∞ for what is absent or in the other array."""
        for rows, scores in self.scores(probes):
            column = np.searchsorted(self.people, people[rows]).clip(max=len(self.people) - 1)
            (enrolled,) = np.nonzero(self.people[column] == people[rows])
            own = np.full(len(scores), -np.inf, scores.dtype)
            own[enrolled] = scores[enrolled, column[enrolled]]
            scores[enrolled, column[enrolled]] = -np.inf
            yield own, scores
