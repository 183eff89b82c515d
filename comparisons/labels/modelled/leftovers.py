"""Switching that is left after relabelling, seen in the responsibilities alone. No guess about the model hides it."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from comparisons.labels.alignment import align

_FIRM = 0.9  # a responsibility
_OFTEN = 0.02  # of the draws; a few ambiguous ones are to be expected
_FEWEST_ROWS, _LEAST_SHARE = 5, 0.1  # of the smaller component; rows in the gap between two groups change hands too
_PROJECTIONS = 8  # of a component's responsibilities, which tell it from the others as well as all the rows do


@dataclass(frozen=True)
class Leftovers:
    torn_rows: int
    """Rows that one component often holds firmly, and another as well; 0 if they are few."""
    projections: np.ndarray
    """(chain, draw, K, ...)."""

    @classmethod
    def of(cls, responsibilities: Iterable[np.ndarray], shape: tuple[int, ...], rows: int) -> Self:
        """From each draw's, (K, rows), with all chains in a row. `shape` is (chain, draw, K)."""
        chains, draws, k = shape
        directions = np.random.default_rng(0).standard_normal((rows, _PROJECTIONS))
        firm, sizes, projections = np.zeros((k, rows)), np.zeros(k), []
        for own in map(np.nan_to_num, responsibilities):
            firm += own > _FIRM
            sizes += own.sum(axis=1)
            projections.append(own @ directions)
        held, sizes = firm > _OFTEN * chains * draws, sizes / (chains * draws)
        torn = np.zeros(rows, bool)
        for pair in map(list, combinations(range(k), 2)):
            if (by_both := held[pair].all(axis=0)).sum() >= max(_FEWEST_ROWS, _LEAST_SHARE * sizes[pair].min()):
                torn |= by_both
        return cls(int(torn.sum()), np.reshape(projections, (*shape, -1)))

    def cross(self, classes: np.ndarray) -> bool:
        """Whether components of different classes take each other's rows, however much they overlap."""
        if len(set(classes)) == 1:
            return False
        placed = classes[align({"responsibilities": self.projections}, method="pivot").permutations]
        _, counts = np.unique(placed.reshape(-1, len(classes)), axis=0, return_counts=True)
        return bool(counts.max() < (1 - _OFTEN) * counts.sum())
