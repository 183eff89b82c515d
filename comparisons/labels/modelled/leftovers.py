"""Switching that is left after relabelling, seen in the responsibilities alone. No guess about the model hides it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from comparisons.labels.alignment import align

_FIRM = 0.95  # a responsibility
_FEWEST_ROWS = 3  # each way; a row or two in the gap between groups can change hands by chance
_OFTEN = 0.05  # of the draws; a posterior's tail can hold a few in which a wide component takes another's place
_RARELY = 0.005  # of the draws; so many swapped ones already widen a summary
_REFERENCES = 5  # draws, of which most must agree, since one may itself lie in that tail
_PROJECTIONS = 8  # of a component's responsibilities, which tell it from the others as well as all the rows do


@dataclass(frozen=True)
class Leftovers:
    rows_swap: bool
    """Whether two components often exchange rows that they held firmly. An uncertain boundary moves rows one way."""
    projections: np.ndarray
    """(chain, draw, K, ...)."""

    @classmethod
    def of(cls, responsibilities: Callable[[int], np.ndarray], shape: tuple[int, ...]) -> Self:
        """From a draw's index, with all chains in a row, to its (K, rows). `shape` is (chain, draw, K)."""
        n_draws = shape[0] * shape[1]
        references = np.array([responsibilities(t) for t in np.linspace(0, n_draws - 1, _REFERENCES, dtype=int)])
        held = (references > _FIRM).astype(float)
        directions = np.random.default_rng(0).standard_normal((held.shape[-1], _PROJECTIONS))
        swaps, projections = [], []
        for t in range(n_draws):
            own = np.nan_to_num(responsibilities(t))
            handed_over = held @ (own > _FIRM).T
            both_ways = np.triu(np.minimum(handed_over, handed_over.mT), 1)
            swaps.append(both_ways.max(axis=(1, 2)) >= _FEWEST_ROWS)
            projections.append(own @ directions)
        return cls(bool(np.median(np.mean(swaps, axis=0)) > _OFTEN), np.reshape(projections, (*shape, -1)))

    def cross(self, classes: np.ndarray) -> bool:
        """Whether components of different classes take each other's rows, however much they overlap."""
        if len(set(classes)) == 1:
            return False
        placed = classes[align({"responsibilities": self.projections}, method="pivot").permutations]
        _, counts = np.unique(placed.reshape(-1, len(classes)), axis=0, return_counts=True)
        return bool(counts.max() < (1 - _RARELY) * counts.sum())
