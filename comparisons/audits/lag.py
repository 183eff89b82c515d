"""How much did the EM step that ended at a point gain? A claimed log-likelihood may be that of its start."""

import numpy as np
from scipy.optimize import least_squares

from em import Array, Problem

_STEEPEST = 10  # gains fall faster than this only with proof: any disturbed maximum shows such a fall
_STEEPEST_SETTLED = 100  # the same once a step has cleared the disturbance; about that of groups 6 sds apart
_DIRECTIONS = 8  # the later steps whose moves span the search; EM's slow directions are few
_INDEPENDENT = 1e-7  # moves that add less than this to the span add only rounding
_MOST_EVALUATIONS = 40
_LANDED = 0.1  # the step back must miss the point by far less than the next step moves it
_BLURS = np.geomspace(1e-5, 1, 50)  # shares of the way to the pooled fit; each costs about 1.6 times the last
_AS_NEAR = 10  # one start stands for all at its level, and others may land this many times nearer
_FLOAT64_SUM = 1e-14  # the relative noise in a log-likelihood
_SAME_FEATURE = 1e-11  # relative; an M-step matches the data's mean and the like to float64's precision


def gains_ahead(problem: Problem, point: Array, n: int) -> tuple[Array, Array]:
    """The gains of the next n steps, and their moves, (n, K, width)."""
    points, levels = [point], []
    for _ in range(n + 1):
        result = problem.step(points[-1])
        points.append(result.after)
        levels.append(result.log_likelihood)
    return np.nan_to_num(np.diff(levels), posinf=0, neginf=0), np.diff(points[:-1], axis=0)


def extrapolated_gain(problem: Problem, point: Array) -> float:
    """Near a maximum each step gains a fixed share of what the one before it did."""
    first, second = gains_ahead(problem, point, 2)[0]
    return max(float(first), 0.0) * _fall(first, second, _STEEPEST)


def gain_behind_rounding(problem: Problem, point: Array) -> float:
    """The same for a rounded point, whose own step mostly undoes the rounding and so is left out."""
    _, second, third = gains_ahead(problem, point, 3)[0]
    return max(float(second), 0.0) * _fall(second, third, _STEEPEST_SETTLED) ** 2


def _fall(gain: float, next_gain: float, steepest: float) -> float:
    return float(np.clip(gain / next_gain, 1, steepest)) if next_gain > 0 else steepest


@np.errstate(all="ignore")
def retraced_gain(problem: Problem, point: Array) -> float:
    """The gain from an earlier point whose step ends at this one; 0 if none is found.

    The search keeps to the directions in which EM goes on, since those are what is left of the last move.
    """
    model, scale = problem.model, problem.scales(point)
    moves = np.nan_to_num(gains_ahead(problem, point, _DIRECTIONS)[1] / scale).reshape(_DIRECTIONS, -1)
    if not (length := np.linalg.norm(moves[0])) > 0:
        return 0.0
    _, sizes, axes = np.linalg.svd(moves, full_matrices=False)
    axes = axes[sizes > _INDEPENDENT * sizes[0]]

    def earlier(coordinates: Array) -> Array:
        return model.normalise(point + scale * length * (coordinates @ axes).reshape(point.shape))

    def miss(coordinates: Array) -> Array:
        result = problem.step(earlier(coordinates))
        if not np.isfinite(result.log_likelihood):
            return np.full(point.size, 1 / length)
        return np.nan_to_num((result.after - point) / scale / length).ravel()

    found = least_squares(miss, np.zeros(len(axes)), max_nfev=_MOST_EVALUATIONS)
    if np.linalg.norm(found.fun) > _LANDED:
        return 0.0
    before, after = problem.step(np.array([earlier(found.x), point])).log_likelihood
    return max(float(after - before), 0.0)


def could_leap_from(problem: Problem, point: Array, level: float) -> bool:
    """Whether a step from as low as `level` can end as near the maximum as this point.

    It can where the groups lie far apart. Such a step forgets where it began, so it cannot be retraced.
    """
    model, data = problem.model, problem.sample
    pooled = problem.m_step(point, np.ones((model.k, data.size)), data)
    blurred = problem.step(model.normalise(point + _BLURS[:, None, None] * (pooled - point)))
    if not (low_enough := blurred.log_likelihood <= level).any():
        return False
    landing = blurred.after[low_enough.argmax()]
    return problem.gain_of_a_step(landing) <= _AS_NEAR * problem.gain_of_a_step(point) + _noise(problem, level)


def is_unfinished_step(problem: Problem, point: Array, level: float) -> bool:
    """Whether the point is an M-step's own result, which rounding or a ridge would spoil, and has more to gain."""
    model = problem.model
    both = np.array([point, problem.step(point).after])
    own, after = np.array(list(model.family.overall(model.unpack(both)).values())).T
    matched = np.allclose(own, after, rtol=_SAME_FEATURE, atol=_SAME_FEATURE * np.abs(after).max())
    return matched and problem.gain_of_a_step(point) > _noise(problem, level)


def _noise(problem: Problem, level: float) -> float:
    return _FLOAT64_SUM * (abs(level) + problem.data.n_observations)
