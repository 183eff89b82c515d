"""One step of someone's EM beside the true step from the same point."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment

from em import Array, Problem

_AGREEMENT = 1e-6  # of an entry's own scale: far above float64's rounding, and below the 1 / n of a wrong denominator
_NUDGE = 1e-9  # in scales; it changes nothing in a numerical M-step but how the log-density is rounded
_ROUGHEST = 1e-3  # in scales; the most that is put down to that rounding
_ROUNDING_TRIALS = 16  # random roundings, which one pass over the data can step from together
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
        after = self.problem.step(self.before).after
        return after if self.problem.model.has_own_m_step else self._as_returned(after)

    @np.errstate(all="ignore")
    def _as_returned(self, after: Array) -> Array:
        """A numerical M-step finds each component's distribution, and has no say in how that is written.

        So a returned component with the same log-density stands for it, such as one whose angle is 2π less.
        """
        problem, model = self.problem, self.problem.model
        counted = problem.responsibilities(self.before) * problem.in_memory.multiplicities
        shares, log_density = counted / counted.sum(-1, keepdims=True), problem.log_density(after)

        def gaps(others: Array) -> Array:
            """From each component, (..., K). As a move's length in scales, it is the root mean square over the rows."""
            return np.sqrt(np.sum(shares * (others - log_density) ** 2, axis=-1, where=shares > 0))

        by_pair = np.nan_to_num(gaps(problem.log_density(self.returned)[:, None]), nan=np.inf)
        gap, limit = by_pair.min(0), np.full(model.k, _AGREEMENT)
        if ((gap > _AGREEMENT) & (gap <= _ROUGHEST)).any():
            repeats = problem.step(disturbed(problem, self.before, _NUDGE * problem.scales(self.before))).after
            own_error = greatest_effect(gaps(np.array([problem.log_density(point) for point in repeats])), np.zeros(1))
            limit = np.minimum(limit + own_error, _ROUGHEST)
        same = (gap <= limit)[:, None] & model.free
        components = model.unpack(np.where(same, self.returned[by_pair.argmin(0)], after))
        return model.pack(components | {own.name: model.unpack(after)[own.name] for own in model.mixing.parameters})

    @cached_property
    def float64_limits(self) -> Array:
        """How far each entry may be from the true step's, with no allowance made. Mean weights may be anything."""
        return np.where(self.problem.model.derived, 1, _AGREEMENT * self.problem.scales(self.exact))

    @cached_property
    def order(self) -> Array:
        """The permutation such that `returned[order]` is nearest to the true step."""
        return self._nearest_order(self.exact, self.float64_limits + self.carried)

    @property
    def aligned(self) -> Array:
        return self.returned[self.order]

    @cached_property
    def limits(self) -> Array:
        """How far each entry of `aligned` may be from the true step's."""
        return self.float64_limits + self.carried + self._rounding[self.order]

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
    def keeps_order(self) -> bool:
        return bool((np.diff(self.order) > 0).all())

    @property
    def needs_allowance(self) -> bool:
        """Whether it would be wrong if it were taken for exact float64."""
        return bool(_misses(self.aligned, self.exact, self.float64_limits).max() > 1)

    def is_reproduced_by(self, point: Array) -> bool:
        """Whether every entry was returned as `point` has it. NaN there stands for any value."""
        limits = np.fmax(_AGREEMENT * self.problem.scales(point), self.float64_limits) + self.carried
        order = self._nearest_order(point, limits)
        return bool(_misses(self.returned[order], point, limits + self._rounding[order]).max() <= 1)

    @np.errstate(all="ignore")
    def shortfall(self) -> float:
        """How far the returned point is below the true step's in Q, the function that the M-step maximises.

        As for the log-likelihood, a point that is z standard errors off falls short by z² / 2.
        """
        problem, model = self.problem, self.problem.model
        at_zero, at_one = model.bounds
        rounded_to_a_bound = (at_zero & (self.aligned == 0)) | (at_one & (self.aligned == 1))
        returned = model.normalise(np.where(rounded_to_a_bound, self.exact, self.aligned))  # log 0 is no measure
        by_row = self._log_terms(self.exact) - self._log_terms(returned)
        counted = problem.responsibilities(self.before) * problem.in_memory.multiplicities
        return float(np.nan_to_num(np.sum(counted * by_row, where=counted > 0), nan=np.inf))

    def _log_terms(self, point: Array) -> Array:
        return self.problem.log_weights(point) + self.problem.log_density(point)

    @property
    def _rounding(self) -> Array:
        return np.broadcast_to(self.rounding, self.returned.shape)

    def _nearest_order(self, point: Array, limits: Array) -> Array:
        """The logarithm makes entries that agree count for more than any that are far off."""
        costs = [
            np.log(np.maximum(_misses(self.returned, component, own_limits + self._rounding), 1)).sum(-1)
            for component, own_limits in zip(point, limits, strict=True)
        ]
        _, order = linear_sum_assignment(np.array(costs))
        return order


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
    steps = problem.step(disturbed(problem, before, half_units))
    return greatest_effect(steps.after[np.isfinite(steps.log_likelihood)], problem.step(before).after)
