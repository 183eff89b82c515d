"""The makings of a start for a user's model: groups of rows become parameters by a brief ascent of Q."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from bayes.arrays import Array, Named
from bayes.ascent import Ascent
from bayes.reading.rows import Rows
from bayes.twin import Summaries, Target

_FIRST_ITERATIONS, _LATER_ITERATIONS = 25, 5  # from the pooled fit, and from the summary of similar groups
_LEAST_GAIN = 1e-3  # an iteration that adds less than this share to the gain ends the ascent
_HARDLY = 1e-6  # of a row, which keeps an empty group's parameters finite
_WIDENING = 0.1  # the share of all the rows that each component takes on


class _Twin(Protocol):
    rows: Rows
    values: Array
    possible: Array
    size: int

    def expected(self, responsibilities: Array) -> Target: ...

    def responsibilities(self, vector: Array) -> Array: ...

    def coordinates(self, parameters: Named) -> Array: ...

    def active_parameters(self, vector: Array) -> Named: ...


@dataclass(frozen=True)
class NumericalSummaries:
    """In the place of a prior, each group leans on all the rows."""

    twin: _Twin
    evaluations: ClassVar[int] = 2 * _LATER_ITERATIONS
    tighter: ClassVar[Sequence[Summaries]] = ()

    @property
    def has_covariances(self) -> bool:
        return not self.twin.rows.discrete

    def positions(self) -> Array:
        values = self.twin.values
        return np.where(np.isnan(values), np.nanmean(values, axis=0), values)

    def rough(self, responsibilities: Array) -> Named:
        return self._climbed(responsibilities, 1.0, np.zeros(self.twin.size), _FIRST_ITERATIONS)

    def sharp(self, responsibilities: Array, near: Named | None) -> Named:
        if near is None:
            return self.rough(responsibilities)
        return self._climbed(responsibilities, _HARDLY, self.twin.coordinates(near), _LATER_ITERATIONS)

    def widened(self, parameters: Named) -> Named:
        vector, further_rows = self.twin.coordinates(parameters), _WIDENING * self.twin.rows.n_observations
        return self._climbed(self.twin.responsibilities(vector), further_rows, vector, _FIRST_ITERATIONS)

    @np.errstate(all="ignore")
    def _climbed(self, responsibilities: Array, further_rows: float, start: Array, iterations: int) -> Named:
        twin, n = self.twin, self.twin.rows.n_observations
        held = (np.nan_to_num(responsibilities) + further_rows / n) * twin.possible
        ascent = Ascent.unlimited(twin.expected(held / held.sum(0)))
        return twin.active_parameters(ascent.run(start, iterations=iterations, least_gain=_LEAST_GAIN).vector)
