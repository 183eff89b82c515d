"""One step of someone's EM beside the true step from the same point."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment

from em import Array, Problem

_AGREEMENT = 1e-6  # of an entry's own scale: far above float64's rounding, and below the 1 / n of a wrong denominator
_ROUNDING_TRIALS = 16
_ROUNDING_MARGIN = 2  # over the greatest effect in those trials, which is then about 6 sds of real rounding's
_FAR = 1e12  # limits beyond which one miss is as bad as another


@dataclass(frozen=True)
class Trial:
    """Points are (K, width). `returned` may hold the components in any order."""

    problem: Problem
    before: Array
    returned: Array
    rounding: Array | float = 0.0
    """How far each returned entry may be off because it was rounded, or computed in float32."""
    carried: Array | float = 0.0
    """How far the rounding of `before` can move the step from it."""

    @cached_property
    def exact(self) -> Array:
        return self.problem.step(self.before).after

    @cached_property
    def _scales(self) -> Array:
        return self.problem.scales(self.exact)

    @cached_property
    def order(self) -> Array:
        """The permutation such that `returned[order]` is nearest to the true step."""
        return self._nearest_order(self.exact)

    @property
    def aligned(self) -> Array:
        return self.returned[self.order]

    @cached_property
    def limits(self) -> Array:
        """How far each entry of `aligned` may be from the true step's."""
        return self._limits(self.exact) + self._rounding[self.order]

    @cached_property
    def misses(self) -> Array:
        """Each entry's distance from the true step's, in limits."""
        return _misses(self.aligned, self.exact, self.limits)

    @property
    def is_right(self) -> bool:
        return bool(self.misses.max() <= 1)

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.returned).all())

    @property
    def needs_allowance(self) -> bool:
        """Whether it would be wrong if it were taken for exact float64."""
        return bool(_misses(self.aligned, self.exact, _AGREEMENT * self._scales).max() > 1)

    def is_reproduced_by(self, point: Array) -> bool:
        """Whether every entry was returned as `point` has it. NaN there stands for any value."""
        order = self._nearest_order(point)
        return bool(_misses(self.returned[order], point, self._limits(point) + self._rounding[order]).max() <= 1)

    @np.errstate(all="ignore")
    def shortfall(self) -> float:
        """How far the returned point is below the true step's in Q, the function that the M-step maximises.

        As for the log-likelihood, a point that is z standard errors off falls short by z² / 2.
        """
        model, data = self.problem.model, self.problem.in_memory
        on_bound = model.bounds[0] & ((self.aligned == 0) | (self.aligned == 1))  # rounded there: log 0 is no measure
        both = np.array([self.exact, model.normalise(np.where(on_bound, self.exact, self.aligned))])
        exact, returned = np.log(model.unpack(both)["weights"])[..., None] + self.problem.log_density(both)
        shares = self.problem.responsibilities(self.before) * data.multiplicities
        total = np.sum(shares * (exact - returned), where=shares > 0)
        return float(np.nan_to_num(total, nan=np.inf))

    @property
    def _rounding(self) -> Array:
        return np.broadcast_to(self.rounding, self.returned.shape)

    def _limits(self, point: Array) -> Array:
        return _AGREEMENT * np.fmax(self.problem.scales(point), self._scales) + self.carried

    def _nearest_order(self, point: Array) -> Array:
        """The logarithm makes entries that agree count for more than any that are far off."""
        costs = [
            np.log(np.maximum(_misses(self.returned, component, limits + self._rounding), 1)).sum(-1)
            for component, limits in zip(point, self._limits(point), strict=True)
        ]
        return linear_sum_assignment(np.array(costs))[1]


@np.errstate(all="ignore")
def _misses(returned: Array, point: Array, limits: Array) -> Array:
    misses = np.fmin(np.abs(returned - point) / limits, _FAR)
    return np.where((returned == point) | np.isnan(point), 0, misses)


def disturbed(problem: Problem, point: Array, by: Array) -> Array:
    """Copies of a point, (trials, K, width), with every entry moved up or down at random."""
    model = problem.model
    signs = np.random.default_rng(0).choice([-1, 1], (_ROUNDING_TRIALS, *point.shape))
    at_zero, at_one = model.bounds
    return model.normalise(np.clip(point + signs * by, np.where(at_zero, 0, -np.inf), np.where(at_one, 1, np.inf)))


def greatest_effect(values: Array, undisturbed: Array) -> Array:
    """A safe bound on what rounding can do to a value, from what it did at `disturbed` points."""
    return _ROUNDING_MARGIN * np.fmax.reduce(np.abs(values - undisturbed), axis=0, initial=0)


def carried_rounding(problem: Problem, before: Array, half_units: Array) -> Array:
    """How far the rounding of a point can move the step from it."""
    result = problem.step(np.concatenate([before[None], disturbed(problem, before, half_units)]))
    exact, others = result.after[0], result.after[1:]
    return greatest_effect(others[np.isfinite(result.log_likelihood[1:])], exact)
