"""One step of someone's EM beside the exact step from the same point.

Two points are compared by what they say of the rows, so that neither the order of the components nor a parameter
that the data cannot determine matters. Their *gap* is the root mean square of the difference in log(weight ×
density), under the responsibilities. Times √rows, that is their distance in standard errors.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment

import bayes
from comparisons.user_models.problem import ModelProblem
from em import Array, Parameters

AGREEMENT = 1e-6
"""A gap far above float64's rounding, and below the 1 / n of a wrong denominator."""
_FAR = 1e100  # beyond this one miss is as bad as another


@dataclass(frozen=True)
class Trial:
    """`returned` has all the free variables, with any numbers at all and the components in any order."""

    problem: ModelProblem
    before: Parameters
    returned: Parameters

    @cached_property
    def start(self) -> Array:
        return self.problem.twin.coordinates(self.before)

    @cached_property
    def responsibilities(self) -> Array:
        return self.problem.twin.responsibilities(self.start)

    @cached_property
    def _from_start(self) -> bayes.Quadratic:
        return self.problem.twin.m_step(self.responsibilities, self.start)

    @cached_property
    def _first_gap(self) -> float:
        return self._gap_from(self.problem.twin.parameters(self._from_start.vector))

    @cached_property
    def _m_step(self) -> bayes.Quadratic:
        """Q may have several maxima, or a slow way up. The returned point is then a second start."""
        twin, end = self.problem.twin, self._from_start
        if self.is_in_range and self._first_gap > AGREEMENT:
            aligned = self._in_order_of(twin.parameters(end.vector))
            other = twin.m_step(self.responsibilities, twin.coordinates(aligned))
            if other.converged and (not end.converged or other.value > end.value + self.problem.noise(end.value)):
                return other
        return end

    @cached_property
    def exact(self) -> Parameters:
        return self.problem.twin.parameters(self._m_step.vector)

    @cached_property
    def aligned(self) -> Parameters:
        """`returned`, in the order of the exact step's components."""
        return self._in_order_of(self.exact)

    @cached_property
    def gap(self) -> float:
        """From the exact step."""
        return self._first_gap if self._m_step is self._from_start else self._gap_from(self.exact)

    @cached_property
    def move(self) -> float:
        """The gap from where it began."""
        return self._gap_from(self.before)

    @cached_property
    def level(self) -> float:
        return self.problem.model.log_likelihood(self.returned)

    @property
    def fall(self) -> float:
        """Of the log-likelihood, beyond rounding."""
        before = self.problem.model.log_likelihood(self.before)
        return before - self.problem.noise(before) - self.level

    @cached_property
    def is_in_range(self) -> bool:
        values = self.problem.twin.ranges.off_bounds(self.returned, self.before)
        return bool(np.isfinite(self.level)) and not self.problem.model.out_of_range(values)

    @property
    def can_be_judged(self) -> bool:
        """Not where the exact step collapses; nor where the prior's range holds it back, as it does not the user's."""
        if not self._m_step.converged:
            return False
        if self.is_in_range or not np.isfinite(self.level):
            return True
        return not self._expected(self.aligned) > self._expected(self.exact)

    @np.errstate(all="ignore")
    def gap_between(self, first: Parameters, second: Parameters) -> float:
        """`first` has its components in the order of `before`."""
        model, costs = self.problem.model, self._costs(first, second)
        squares = costs[linear_sum_assignment(costs)].sum() / self.problem.n_observations
        if self.problem.has_mixture and len(others := model.other_terms(first) - model.other_terms(second)):
            squares += np.mean(others**2)
        return float(np.nan_to_num(np.sqrt(squares), nan=np.inf))

    def _gap_from(self, values: Parameters) -> float:
        return self.gap_between(values, self.returned) if np.isfinite(self.level) else np.inf

    def _in_order_of(self, values: Parameters) -> Parameters:
        _, order = linear_sum_assignment(self._costs(values, self.returned))
        return self.problem.labelling.in_order(self.returned, order) if np.isfinite(self.level) else self.returned

    @np.errstate(all="ignore")
    def _costs(self, first: Parameters, second: Parameters) -> Array:
        """(K, K): the sum of squares if a component of `first` is taken for one of `second`."""
        held = (self.responsibilities * self.problem.twin.counts)[:, None]
        squares = (self._log_terms(first)[:, None] - self._log_terms(second)) ** 2
        return np.fmin(np.sum(held * squares, axis=-1, where=held > 0), _FAR)

    @np.errstate(all="ignore")
    def _expected(self, values: Parameters) -> float:
        held = self.responsibilities * self.problem.twin.counts
        others = self.problem.model.other_terms(values).sum() if self.problem.has_mixture else 0.0
        return float(np.sum(held * self._log_terms(values), where=held > 0) + others)

    def _log_terms(self, values: Parameters) -> Array:
        model = self.problem.model
        return model.unchecked_log_terms(values) if self.problem.has_mixture else model.terms(values)[None]


def shortfall(problem: ModelProblem, gap: float) -> float:
    """The loss in Q at a small gap from its maximum: z standard errors cost z² / 2."""
    return problem.n_observations * gap**2 / 2
