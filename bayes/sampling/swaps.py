"""Exchanges of two components, as maps of the vector."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bayes.arrays import Array
from bayes.ascent import Quadratic
from bayes.twin import Labellings, Twin

_ROUNDING = 1e-3  # standard errors; a map that is not affine misses by far more
_WHOLE = 1e-6  # an entry so near a whole number is one, as all are where coordinates only change places


@dataclass(frozen=True)
class _Swap:
    """An affine map that is its own inverse, and so keeps volumes."""

    origin: Array
    image: Array
    matrix: Array

    def __call__(self, vector: Array) -> Array:
        return self.image + self.matrix.dot(vector - self.origin)


class Swaps:
    """The exchanges that are affine in the coordinates, as they are for logarithms, logits and simplexes.

    `groups` and `classes` are those of the labellings, split where an exchange is not.
    """

    def __init__(self, twin: Twin, labellings: Labellings, mode: Quadratic) -> None:
        self.twin, self._reordered, self._mode = twin, labellings.reordered, mode
        self._swaps: dict[tuple[int, int], _Swap] = {}
        self.classes = np.arange(twin.k)
        for c, own in enumerate(labellings.classes):
            firsts = (first for first in np.unique(self.classes[:c]) if labellings.classes[first] == own)
            self.classes[c] = next((first for first in firsts if self._is_affine(int(first), c)), c)
        self.groups = self.classes + twin.k * labellings.groups
        self.uneven = [
            (a, b)
            for a, b in combinations(range(twin.k), 2)
            if self.classes[a] == self.classes[b] and self.groups[a] != self.groups[b]
        ]
        """The pairs whose exchange changes the density."""

    def swapped(self, vector: Array, a: int, b: int) -> Array:
        return self._swap(a, b)(vector)

    def reordered(self, vector: Array, order: Array) -> Array:
        """With component `order[c]` in the place of c."""
        for swap in self._making(order):
            vector = swap(vector)
        return vector

    def turned(self, directions: Array, order: Array) -> Array:
        """The same for moves of the vector, which are the columns."""
        for swap in self._making(order):
            directions = swap.matrix @ directions
        return directions

    def _making(self, order: Array) -> Iterator[_Swap]:
        places = list(range(len(order)))
        for c, wanted in enumerate(order.tolist()):
            if places[c] != wanted:
                other = places.index(wanted)
                yield self._swap(c, other)
                places[c], places[other] = wanted, places[c]

    def _swap(self, a: int, b: int) -> _Swap:
        if (a, b) not in self._swaps:
            self._swaps[a, b] = self._measured(a, b)
        return self._swaps[a, b]

    def rotation(self, turn: int) -> Array:
        """The order that moves the components of each group on by `turn` places."""
        order = np.arange(len(self.groups))
        for group in np.unique(self.groups):
            order[self.groups == group] = np.roll(order[self.groups == group], turn)
        return order

    @np.errstate(all="ignore")
    def _exactly(self, vector: Array, a: int, b: int) -> Array:
        order = np.arange(self.twin.k)
        order[[a, b]] = b, a
        if copies := self.twin.copies:
            return copies.relabelled(vector, order)
        return self.twin.coordinates(self._reordered(self.twin.parameters(vector), order))

    def _measured(self, a: int, b: int) -> _Swap:
        """Each coordinate takes a step as long as the exchange moves it, so that rounding is not magnified."""
        origin = self._mode.vector
        image = self._exactly(origin, a, b)
        standard_errors = np.minimum(np.linalg.norm(self._mode.scale, axis=1), 1)
        steps = np.where(np.abs(image - origin) > standard_errors, image - origin, standard_errors)
        moves = np.array([self._exactly(origin + step, a, b) - image for step in np.diag(steps)])
        matrix = moves.T / steps
        return _Swap(origin, image, np.where(np.abs(matrix - matrix.round()) < _WHOLE, matrix.round(), matrix))

    def _is_affine(self, a: int, b: int) -> bool:
        scale = self._mode.scale
        near = self._mode.vector + scale.sum(1) / np.sqrt(len(scale))
        try:
            there_and_back = [self.swapped(own, a, b) for own in (self.swapped(near, a, b), self._exactly(near, a, b))]
            return bool(np.abs(np.linalg.solve(scale, (there_and_back - near).T)).max() < _ROUNDING)
        except np.linalg.LinAlgError:
            return False
