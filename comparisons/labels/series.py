"""The draws of all chains in a row, and the labels that their parameters alone give them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from comparisons.labels.coordinates import Coordinates, coordinates_of
from comparisons.labels.distances import central_draw, pivotal, refitted_costs
from comparisons.labels.matching import Matching
from comparisons.labels.permutations import inverse, switches
from comparisons.labels.persistence import Costs, without_false_switches
from comparisons.labels.repulsion import hides_switches


@dataclass(frozen=True)
class Series:
    """`draws` lead with (T, K). `shape` is (chain, draw, K), and `pivot` and `groups` are `align`'s."""

    draws: dict[str, np.ndarray]
    coordinates: Coordinates
    shape: tuple[int, ...]
    pivot: int
    groups: np.ndarray

    @classmethod
    def of(cls, draws: Mapping[str, np.ndarray], pivot: int | None = None, groups: np.ndarray | None = None) -> Self:
        chains, length, k = next(iter(draws.values())).shape[:3]
        flat = {name: values.reshape(chains * length, *values.shape[2:]) for name, values in draws.items()}
        coordinates = coordinates_of(flat)
        start = central_draw(coordinates.points) if pivot is None else pivot
        return cls(flat, coordinates, (chains, length, k), start, np.zeros(k) if groups is None else groups)

    def matching(self) -> Matching:
        """Pivotal reordering of each draw by itself."""
        return pivotal(self.coordinates, self.pivot, self.groups)

    def steadied(self, proposed: np.ndarray) -> np.ndarray:
        """Permutations (T, K) with only those switches that the parameters bear out."""
        steady = self.persistent(proposed, partial(refitted_costs, self.coordinates))
        return proposed if hides_switches(self.coordinates, steady, proposed) else steady

    def by_chain_if_steady(self, matching: Matching) -> np.ndarray:
        """One permutation a chain, if neither the matching's costs nor the parameters bear out a switch within one.

        Otherwise the matching stands, as its method was published.
        """
        steady = self.persistent(matching.permutations, lambda _: matching.costs)
        if self._any_switch(steady) or self._any_switch(self.steadied(matching.permutations)):
            return matching.permutations
        return steady

    def persistent(self, proposed: np.ndarray, costs_given: Costs) -> np.ndarray:
        """`without_false_switches`, numbered so that the pivot keeps its labels."""
        steady = without_false_switches(proposed, costs_given, self.shape[1], self.groups)
        return steady[:, inverse(steady[self.pivot])]

    def _any_switch(self, permutations: np.ndarray) -> bool:
        return any(switches(permutations.reshape(self.shape)))


def plain_permutations(draws: Mapping[str, np.ndarray]) -> np.ndarray:
    """Permutations (chain, draw, K) that undo the switches which are plain to see in draws (chain, draw, K, ...)."""
    series = Series.of(draws)
    costs_given = partial(refitted_costs, series.coordinates)
    return series.persistent(series.matching().permutations, costs_given).reshape(series.shape)
