"""How much did the EM step that ended at a point gain? A claimed log-likelihood may be that of its start."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from em import Array, Problem

_STEEPEST = 10  # gains fall faster than this only with proof: any disturbed maximum shows such a fall
_STEEPEST_SETTLED = 100  # the same once a step has cleared the disturbance; about that of groups 6 sds apart
_DIRECTIONS = 8  # the later steps whose moves span the search; EM's slow directions are few
_INDEPENDENT = 1e-7  # moves that add less than this to the span add only rounding
_MOST_EVALUATIONS = 40  # a step is nearly linear over so short a way, so a search that needs more has lost it
_LANDED = 0.1  # the step back must miss the point by far less than the next step moves it
_BLURS = np.geomspace(1e-5, 1, 50)  # shares of the way to the pooled fit; each costs about 1.6 times the last
_AS_NEAR = 10  # one start stands for all at its level, and others may land this many times nearer
_FLOAT64_SUM = 1e-14  # the relative noise in a log-likelihood
_SAME_FEATURE = 1e-11  # relative; an M-step matches the data's mean and the like to float64's precision


def extrapolated_gain(problem: Problem, point: Array) -> float:
    """Near a maximum each step gains a fixed share of what the one before it did."""
    return gain_before(*_gains_ahead(problem, point, 2))


def gain_before(first: float, second: float) -> float:
    """From the gains of the next two steps."""
    return max(first, 0.0) * _fall(first, second, _STEEPEST)


def gain_behind_rounding(problem: Problem, point: Array) -> float:
    """The same for a rounded point, whose own step mostly undoes the rounding and so is left out."""
    _, second, third = _gains_ahead(problem, point, 3)
    return max(second, 0.0) * _fall(second, third, _STEEPEST_SETTLED) ** 2


def _fall(gain: float, next_gain: float, steepest: float) -> float:
    return float(np.clip(gain / next_gain, 1, steepest)) if next_gain > 0 else steepest


def _path(problem: Problem, point: Array, n: int) -> Array:
    """The point, and those after each of the next n steps."""
    points = [point]
    for _ in range(n):
        points.append(problem.step(points[-1]).after)
    return np.array(points)


def _gains_ahead(problem: Problem, point: Array, n: int) -> list[float]:
    levels = []
    for _ in range(n + 1):
        step = problem.step(point)
        levels.append(step.log_likelihood)
        point = step.after
    return np.nan_to_num(np.diff(levels), posinf=0, neginf=0).tolist()


@np.errstate(all="ignore")
def retraced_gain(problem: Problem, point: Array) -> float:
    """The gain from an earlier point whose step ends at this one; 0 if none is found.

    The search keeps to the directions in which EM goes on, since those are what is left of the last move.
    """
    scales = problem.scales(point)
    moves = np.nan_to_num(np.diff(_path(problem, point, _DIRECTIONS), axis=0) / scales).reshape(_DIRECTIONS, -1)
    next_move = float(np.linalg.norm(moves[0]))
    if not next_move > 0:
        return 0.0
    _, sizes, axes = np.linalg.svd(moves, full_matrices=False)
    way_back = _WayBack(problem, point, scales, next_move, axes[sizes > _INDEPENDENT * sizes[0]])
    found = least_squares(way_back.miss, np.zeros(len(way_back.axes)), max_nfev=_MOST_EVALUATIONS)
    if np.linalg.norm(found.fun) > _LANDED:
        return 0.0
    before, after = problem.log_likelihood(np.array([way_back.earlier(found.x), point]))
    return max(float(after - before), 0.0)


@dataclass(frozen=True)
class _WayBack:
    """Points near `point` by their coordinates along `axes`, which are measured in lengths of EM's next move."""

    problem: Problem
    point: Array
    scales: Array
    next_move: float
    axes: Array

    def earlier(self, coordinates: Array) -> Array:
        move = self.next_move * (coordinates @ self.axes).reshape(self.point.shape)
        return self.problem.model.normalise(self.point + self.scales * move)

    def miss(self, coordinates: Array) -> Array:
        """How far from `point` the step from there ends. One from an impossible point misses by a whole scale."""
        step = self.problem.step(self.earlier(coordinates))
        if not np.isfinite(step.log_likelihood):
            return np.full(self.point.size, 1 / self.next_move)
        return np.nan_to_num((step.after - self.point) / self.scales / self.next_move).ravel()


def could_leap_from(problem: Problem, point: Array, level: float) -> bool:
    """Whether a step from as low as `level` can end as near the maximum as this point.

    It can where the groups lie far apart. Such a step forgets where it began, so it cannot be retraced.
    """
    model, sample = problem.model, problem.sample
    pooled = problem.m_step(point, np.ones((model.k, sample.size)), sample)
    blurred = problem.step(model.normalise(point + _BLURS[:, None, None] * (pooled - point)))
    low_enough = blurred.log_likelihood <= level
    if not low_enough.any():
        return False
    landing = blurred.after[low_enough.argmax()]
    return problem.gain_of_a_step(landing) <= _AS_NEAR * problem.gain_of_a_step(point) + _noise(problem, level)


def has_more_to_gain(problem: Problem, point: Array, level: float) -> bool:
    return problem.gain_of_a_step(point) > _noise(problem, level)


def is_result_of_an_m_step(problem: Problem, point: Array) -> bool | None:
    """Whether it has the overall features that every M-step gives, which rounding or a ridge would spoil.

    None if the family names no such features.
    """
    model = problem.model
    features = model.family.overall(model.unpack(np.array([point, problem.step(point).after])))
    if not features:
        return None
    own, after = np.array(list(features.values())).T
    return np.allclose(own, after, rtol=_SAME_FEATURE, atol=_SAME_FEATURE * np.abs(after).max())


def _noise(problem: Problem, level: float) -> float:
    return _FLOAT64_SUM * (abs(level) + problem.data.n_observations)
