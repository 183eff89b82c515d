"""What arithmetic in float32 can do to an EM step, and to a log-likelihood."""

import numpy as np

from comparisons.audits.families import pitfalls_of
from comparisons.verdict import tolerances
from em import Array, Cause, Finding, Problem

_EPSILON = float(np.finfo(np.float32).eps)
_PAIRWISE_SUM = 4  # epsilons in a total: one for its terms, and a few for adding them in pairs
_RUNNING_SUM = 8  # epsilons × √rows in a sum taken row by row, whose errors lean one way


@np.errstate(all="ignore")
def half_spacing(values: Array) -> Array:
    return np.nan_to_num(np.spacing(np.abs(values).astype(np.float32))).astype(float) / 2


def step_errors(problem: Problem, after: Array, scales: Array) -> Array:
    """How far each entry of a step's result can be off, given the result's scales."""
    return _relative_error(problem) * np.nan_to_num(scales + np.abs(after), posinf=0)


def total_error(total: float) -> float:
    """How far a log-likelihood can be off by the adding of its terms."""
    return _PAIRWISE_SUM * _EPSILON * abs(total)


def cancellation(problem: Problem, point: Array) -> float:
    """How far a log-likelihood can be off by its terms' own errors, up to the most that is ever forgiven."""
    return min(_log_density_error(problem, point) * problem.data.n_observations, tolerances.CLOSE)


def as_cause(problem: Problem, point: Array, gain: float) -> Finding | None:
    """The finding for a fit that a step moves no further than float32 can err, so that it had nowhere left to go."""
    model, scales = problem.model, problem.scales(point)
    errors = model.unpack(step_errors(problem, point, scales) + _log_density_error(problem, point) * scales)
    for name, cancelled in pitfalls_of(model.family).cancelled_in_updates(model.unpack(point)).items():
        errors[name] += _relative_error(problem) * cancelled
    move = problem.step(point).after - point
    if (np.abs(move) > model.pack(errors)).any():
        return None
    text = f"The fit is {gain:.3g} of log-likelihood short, and no further from its own EM step than float32 can err."
    return Finding(Cause.FLOAT32, f"{text} Fit again in float64.")


def _relative_error(problem: Problem) -> float:
    return _RUNNING_SUM * _EPSILON * np.sqrt(problem.given_rows.size)


def _log_density_error(problem: Problem, point: Array) -> float:
    model = problem.model
    return _EPSILON * pitfalls_of(model.family).cancelled_in_density(model.unpack(point))
