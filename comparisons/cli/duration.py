"""A rough forecast of a run's length, so that a very long one can be announced."""

from comparisons.cli.outputs import warn
from em.inference.uncertainty import MOST_PARAMETERS
from em.problem import Problem

_LONG = 300  # seconds
_PASSES, _GRADIENTS = 200, 40_000
_EM_RATE, _PYMC_RATE = 4e9, 1e8  # entries of a point × rows, and K × columns × rows, in a second


def forecast(problem: Problem, *, fits: int = 1, sampled: int = 0) -> float:
    """Seconds on two cores, good to a factor of a few."""
    model, rows = problem.model, problem.data.size
    one_pass = rows * model.held.size / _EM_RATE
    errors = 3 * model.n_parameters * (model.n_parameters <= MOST_PARAMETERS)
    gradient = rows * model.k * len(model.family.columns) / _PYMC_RATE
    return fits * (0.1 + _PASSES * one_pass) + errors * one_pass + sampled * (3 + _GRADIENTS * gradient)


def announce(problem: Problem, *, fits: int = 1, sampled: int = 0) -> None:
    if (seconds := forecast(problem, fits=fits, sampled=sampled)) > _LONG:
        advice = " Without the posterior it is far quicker." * bool(sampled)
        warn(f"this may take about {seconds / 60:,.0f} minutes; Ctrl-C stops it.{advice}")
