"""How much of a gap to the maximum the rounding of given values can explain."""

import numpy as np

from comparisons.verdict import tolerances
from em import Array, Problem

_MOST_STEPS = 30  # only the values that rounding leaves free still move, so they settle in a few


@np.errstate(all="ignore")
def best_unrounded(problem: Problem, point: Array, half_units: Array, maximum: Array) -> tuple[Array, float]:
    """The best point found among those that round to `point`, and how much higher its log-likelihood is.

    The search starts as near to `maximum` as rounding allows, and goes on by EM steps held to the same limits.
    """
    model = problem.model
    best, first = point, float(problem.log_likelihood(point))
    highest, previous, target = first, -np.inf, maximum
    for _ in range(_MOST_STEPS):
        candidate = model.normalise(np.clip(target, point - half_units, point + half_units))
        result = problem.step(candidate)
        level, target = float(result.log_likelihood), result.after
        if level > highest:
            best, highest = candidate, level
        if not level > previous + tolerances.SAME_OPTIMUM / _MOST_STEPS:
            break
        previous = level
    return best, highest - first
