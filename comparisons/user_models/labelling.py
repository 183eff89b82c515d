"""The renumberings of a user's components that leave the likelihood as it is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, permutations
from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment

import bayes
from comparisons.labels.modelled.guesses import reordered
from comparisons.labels.modelled.symmetry import Proof, Symmetry
from em import Array, Parameters

_MOST_ORDERS = 5040  # every order of seven components


@dataclass(frozen=True)
class Labelling:
    twin: bayes.UserTwin
    symmetry: Symmetry
    asymmetric_priors: list[str]

    @classmethod
    def of(cls, twin: bayes.UserTwin, as_written: bayes.UserModel, points: Sequence[Parameters]) -> Self:
        if twin.k == 1:
            return cls(twin, Symmetry([], np.zeros(1, int), np.zeros(1, int)), [])
        proof = Proof(as_written, points)
        symmetry = proof.best()
        return cls(twin, symmetry, proof.asymmetric_priors(symmetry))

    @property
    def classes(self) -> Array:
        return self.symmetry.in_likelihood

    @property
    def all_exchangeable(self) -> bool:
        return len(set(self.classes)) == 1

    def in_order(self, values: Parameters, order: Array) -> Parameters:
        """The values as they are, if the order is none that was proved to keep the likelihood."""
        if (order == np.arange(len(order))).all() or (self.classes[order] != self.classes).any():
            return values
        return reordered(self.symmetry.moves, values, order)

    def named_after(self, values: Parameters, reference: Parameters) -> Parameters:
        """With each component in the place of the one that holds the most similar rows in `reference`."""
        in_order = self.in_order(values, self.order_like(self._responsibilities(values), reference))
        return self.twin.model.unwrapped(in_order, reference)

    def order_like(self, responsibilities: Array, reference: Parameters, rows: Array | slice = slice(None)) -> Array:
        """The order that does the same for components with these responsibilities, (K, rows)."""
        overlaps = (self._responsibilities(reference) * self.twin.counts)[:, rows] @ responsibilities.T
        _, order = linear_sum_assignment(np.where(self.classes[:, None] == self.classes, -overlaps, np.inf))
        return order

    def _responsibilities(self, values: Parameters) -> Array:
        return np.nan_to_num(self.twin.responsibilities(self.twin.coordinates(values)))

    def every_order(self, values: Parameters) -> Iterator[Parameters]:
        for order in map(np.array, islice(permutations(range(self.twin.k)), _MOST_ORDERS)):
            if (self.classes[order] == self.classes).all():
                yield self.in_order(values, order)
