"""How far a fit is below its nearest optimum, and how much of that the rounding of given values can explain."""

from dataclasses import dataclass

import numpy as np

from comparisons.verdict import tolerances
from comparisons.verdict.checks.nearest_optimum import NearestOptimum
from em import Array, Fit

_MOST_STEPS = 30  # only the values that rounding leaves free still move, so they settle in a few


@dataclass(frozen=True)
class Shortfall:
    gain: float
    """The log-likelihood that PyMC gains from the fit as it stands, with nothing forgiven."""
    forgiven: float = 0.0
    """The part of the gain that rounding can explain."""
    unrounded: Array | None = None
    """The best point found among those that round to the given values."""


@np.errstate(all="ignore")
def shortfall(fit: Fit, nearest: NearestOptimum, half_units: Array | None) -> Shortfall:
    """The search starts as near to the optimum as rounding allows, and goes on by EM steps held to the same limits."""
    if half_units is None:
        return Shortfall(nearest.gain)
    problem, model = fit.fitted_problem, fit.model
    as_given = float(problem.objective(fit.point))
    best, highest = fit.point, as_given
    wanted, previous = model.pack(nearest.parameters), -np.inf
    for _ in range(_MOST_STEPS):
        allowed = model.normalise(np.clip(wanted, fit.point - half_units, fit.point + half_units))
        step = problem.step(allowed)
        level = float(step.objective)
        if level > highest:
            best, highest = allowed, level
        if not level > previous + tolerances.SAME_OPTIMUM / _MOST_STEPS:
            break
        wanted, previous = step.after, level
    return Shortfall(nearest.gain, highest - as_given, best)
