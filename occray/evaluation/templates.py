"""Sets of faces as single embeddings, and the scores of millions of pairs of them."""

import numpy as np

from occray.evaluation.search import BLOCK_SCORES
from occray.evaluation.views import pair_cosines, to_unit_length

GATHERING_COST = 100  # fetching one pair's two rows takes as long as about this many cosines in a matrix product


def pool(embeddings: np.ndarray, template: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(templates, embedding): the weighted sum of each template's faces, of unit length."""
    from scipy.sparse import csr_array  # only IJB waits for SciPy

    members = csr_array((weights.astype(embeddings.dtype), (template, np.arange(len(template)))))
    return to_unit_length(members @ embeddings)


def share_of_medium(template: np.ndarray, medium: np.ndarray) -> np.ndarray:
    """(faces,) weights under which each photo or video of a template counts once."""
    _, group, sizes = np.unique(template * (medium.max() + 1) + medium, return_inverse=True, return_counts=True)
    return 1 / sizes[group]


class PairScorer:
    """Long lists pair few templates with one another densely, so blocks of the whole matrix are the quick way."""

    def __init__(self, left: np.ndarray, right: np.ndarray) -> None:
        (self._lefts, self._row), (self._rights, self._column) = _used(left), _used(right)
        self._step = max(1, BLOCK_SCORES // len(self._rights))
        block = self._row // self._step
        order = np.argsort(block.astype(np.min_scalar_type(block.max())), kind="stable")  # small types sort by radix
        self._blocks = np.split(order, np.bincount(block).cumsum()[:-1])

    def __call__(self, templates: np.ndarray) -> np.ndarray:
        """(pairs,) cosines."""
        lefts, rights = templates[self._lefts], templates[self._rights]
        cosines = np.empty(len(self._row), templates.dtype)
        for number, pairs in enumerate(self._blocks):
            first = number * self._step
            block = lefts[first : first + self._step]
            rows, columns = self._row[pairs], self._column[pairs]
            if len(block) * len(rights) < GATHERING_COST * len(pairs):
                cosines[pairs] = (block @ rights.T)[rows - first, columns]
            else:
                cosines[pairs] = pair_cosines(templates, self._lefts[rows], self._rights[columns])
        return cosines


def _used(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As np.unique with its inverse, without sorting."""
    used = np.bincount(numbers) > 0
    return np.flatnonzero(used), (used.cumsum(dtype=np.int32) - 1)[numbers]
