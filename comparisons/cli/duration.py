"""A rough forecast of a run's length, so that a very long one can be announced."""

from comparisons.cli.outputs import warn
from em import Problem, limits

LONG = 300  # seconds
FITS_IN_A_CHECK = 10  # the checks' searches cost about as much as this many fits

_PASSES = 200  # over the data, in one fit
_PASSES_A_PARAMETER = 3  # for the standard errors
_GRADIENTS = 8000  # in one round of sampling
_EM_RATE = 4e9  # entries of a point × rows, in a second
_PYMC_RATE = 1e8  # K × columns × rows, in a second
_FIT_OVERHEAD = 0.1  # seconds
_POSTERIOR_OVERHEAD = 3


def forecast(problem: Problem, *, fits: int = 1, posteriors: int = 0) -> float:
    """Seconds on two cores, good to a factor of a few."""
    model = problem.model
    one_pass = problem.data.size * model.held.size / _EM_RATE
    one_gradient = problem.data.size * model.k * len(model.family.columns) / _PYMC_RATE
    seconds = fits * (_FIT_OVERHEAD + _PASSES * one_pass)
    if model.n_parameters <= limits.PARAMETERS_WITH_ERRORS:
        seconds += _PASSES_A_PARAMETER * model.n_parameters * one_pass
    return seconds + posteriors * (_POSTERIOR_OVERHEAD + _GRADIENTS * one_gradient)


def announce(problem: Problem, *, fits: int = 1, posteriors: int = 0) -> None:
    if (seconds := forecast(problem, fits=fits, posteriors=posteriors)) > LONG:
        advice = " Without the posterior it is far quicker." if posteriors else ""
        warn(f"this may take about {seconds / 60:,.0f} minutes; Ctrl-C stops it.{advice}")


def announce_check(problem: Problem, *, posterior: bool) -> None:
    announce(problem, fits=FITS_IN_A_CHECK, posteriors=1 if posterior else 0)
