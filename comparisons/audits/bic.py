"""A BIC that comes with a fit. mclust's has the opposite sign, so that higher is better."""

import math

from comparisons.audits.precision import Written
from em import Array, Problem

_SAME_COUNT = 0.05  # of a parameter


def bic_note(bic: Written, problem: Problem, point: Array, claim: Written | None) -> str:
    """How it is to be read. It is held to the fit's own log-likelihood, if that is given, which has its own check."""
    level = claim.values.item() if claim else float(problem.log_likelihood(point))
    value, log_n = bic.values.item(), math.log(max(problem.data.n_observations, 2))
    n_parameters = problem.model.n_parameters
    ours = n_parameters * log_n - 2 * level
    rounding = bic.half_units().item() + (2 * claim.half_units().item() if claim else 0)
    if abs(value - ours) <= _SAME_COUNT * log_n + rounding:
        return f"The given BIC, {value:.6g}, counts the parameters rightly."
    if abs(value + ours) <= _SAME_COUNT * log_n + rounding:
        return f"The given BIC, {value:.6g}, has mclust's sign: here it is {-value:.6g}, and lower is better."
    right = f"With {n_parameters} parameters it is {ours:.6g}, or {-ours:.6g} with mclust's sign."
    return f"The given BIC, {value:.6g}, is not this model's. {right}"
