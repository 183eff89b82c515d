"""Why a fit is off the maximum when iterating longer would not have helped.

A loop that stopped early is off its EM update in every parameter. A loop that converged with one wrong formula is
off in that parameter alone, and the pattern of the difference can name the formula.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from em import Array, Cause, Covariance, Finding, Parameter, Problem

_UNEXPLAINED = 0.01  # of a step's gain, when a pattern alone must identify the fault
_ALONE = 1e-4  # of a step's gain: the other parameters have settled if they hold less
_ONE_ROW = (0.7, 1.1)  # rows lost from a denominator: 1 for n - 1, and a little less under NumPy's `aweights`
_ABOUT_K_ROWS = 0.1  # a pooled variance over n - K loses K rows, to within this
_LEAST_DENOMINATOR = 0.1  # keeps n - 1 positive for a component of under one row
_NEGATIVE_RIDGE = 0.05  # a ridge is nowhere negative by more than this share of its greatest part
_SAME_COST = 0.05  # a guessed ridge must explain the gain to within this share
_MOST_OF_THE_GAIN = 0.8  # a fault that costs less leaves an early stop to be named as well
_REPLAYED_STEPS = 100  # the replay starts near its own end, so this many get there


@dataclass(frozen=True)
class Fault:
    """`partly` says that the loop also stopped before it had converged."""

    finding: Finding
    partly: bool = False


@dataclass(frozen=True)
class _Excess:
    """The given covariances beside those of the M-step from the same point; both (K, D, D)."""

    given: Array
    exact: Array
    sizes: Array
    """The rows behind each covariance, (K, 1, 1)."""

    @property
    def one_row_less(self) -> Array:
        return np.maximum(self.sizes - 1, _LEAST_DENOMINATOR)

    @cached_property
    def _whitening(self) -> Array:
        return np.linalg.inv(np.linalg.cholesky(self.given))

    def _in_standard_errors(self, change: Array) -> Array:
        return (np.sqrt(self.sizes) * self._whitening @ change @ self._whitening.mT).ravel()

    def share_left(self, explanation: Array) -> float:
        """The share of the excess, in squared standard errors, that is left once the explanation is taken off."""
        excess = self._in_standard_errors(self.given - self.exact)
        left = excess - self._in_standard_errors(explanation)
        return float(left @ left / (excess @ excess))

    def amounts(self, patterns: list[Array]) -> Array:
        """How much of each pattern best makes up the excess, by least squares."""
        design = np.column_stack([self._in_standard_errors(pattern) for pattern in patterns])
        norms = np.linalg.norm(design, axis=0)
        return np.linalg.lstsq(design / norms, self._in_standard_errors(self.given - self.exact))[0] / norms


def systematic(problem: Problem, point: Array, gain: float, known_ridge: Array | None) -> Fault | None:
    """The wrong formula that keeps a fit `gain` below the maximum, if its pattern shows."""
    model = problem.model
    result = problem.step(point)
    by_entry = model.unpack((result.after - point) * result.score)
    free = [parameter for parameter in model.layout if model.is_free(parameter.name).any()]
    gains = np.array([abs(by_entry[parameter.name].sum()) for parameter in free])
    if not gains.sum() > 0:
        return None
    worst = free[gains.argmax()]
    elsewhere = 1 - gains.max() / gains.sum()
    if isinstance(worst, Covariance):
        excess = _excess(problem, worst, point, result.after)
        if fault := _denominator(problem, point, excess, gain, elsewhere):
            return fault
        if fault := _ridge(problem, point, excess, gain, elsewhere, known_ridge):
            return fault
    if len(free) == 1 or elsewhere >= _ALONE:
        return None
    text = f"Every other parameter has settled, but {worst.name!r} is not what the M-step gives, which costs {gain:.3g}"
    return Fault(
        Finding(Cause.WRONG_STEP, f"{text} of log-likelihood. Its update is wrong or missing; use check_step.")
    )


def _excess(problem: Problem, covariances: Parameter, point: Array, after: Array) -> _Excess:
    given, exact = problem.model.unpack(point), problem.model.unpack(after)
    shares = np.ones(problem.model.k) if covariances.shared else exact["weights"]
    sizes = shares * problem.data.n_observations
    return _Excess(given[covariances.name], exact[covariances.name], sizes[:, None, None])


def _denominator(problem: Problem, point: Array, excess: _Excess, gain: float, elsewhere: float) -> Fault | None:
    """The excess as that of a denominator which has lost one row, or K."""
    pattern = excess.exact / excess.one_row_less
    (lost,) = excess.amounts([pattern])
    plausible = _ONE_ROW[0] < lost < _ONE_ROW[1] or abs(lost - problem.model.k) < _ABOUT_K_ROWS
    if not plausible or excess.share_left(lost * pattern) + elsewhere >= _UNEXPLAINED:
        return None
    cost = _cost(problem, point, gain, lambda covariances: covariances * (1 + lost / excess.one_row_less))
    text = f"The variances were divided by n - 1 or the like, which costs {cost:.3g} of log-likelihood."
    return Fault(Finding(Cause.DENOMINATOR, f"{text} The maximum divides by n."), cost < _MOST_OF_THE_GAIN * gain)


def _ridge(
    problem: Problem, point: Array, excess: _Excess, gain: float, elsewhere: float, known: Array | None
) -> Fault | None:
    """The excess as a ridge on each column. A known ridge need only account for most of it."""
    variances = np.diagonal(excess.given, axis1=1, axis2=2).min(0)
    if known is None:
        ridge = excess.amounts([np.diag(unit) for unit in np.eye(len(variances))])
        negative = (ridge / variances).min() < -_NEGATIVE_RIDGE * (ridge / variances).max()
        if negative or excess.share_left(np.diag(ridge)) + elsewhere >= _UNEXPLAINED:
            return None
    else:
        ridge = np.broadcast_to(known, variances.shape)
        if excess.share_left(np.diag(ridge)) > 1 / 2:
            return None
    cost = _cost(problem, point, gain, lambda covariances: covariances + np.diag(ridge))
    if known is None and abs(cost - gain) > _SAME_COST * gain:
        return None
    size = ridge[(ridge / variances).argmax()]
    text = f"A ridge of about {size:.2g} was added to the variances, which costs {cost:.3g} of log-likelihood."
    return Fault(Finding(Cause.RIDGE, f"{text} Set it (reg_covar) to 0."), cost < _MOST_OF_THE_GAIN * gain)


def _cost(problem: Problem, point: Array, gain: float, inflate: Callable[[Array], Array]) -> float:
    """What is still lost once EM with the suspected fault has run on from the fit."""
    model, levels = problem.model, []
    for _ in range(_REPLAYED_STEPS):
        result = problem.step(point)
        levels.append(result.log_likelihood)
        parameters = model.unpack(result.after)
        point = model.pack(parameters | {"covariances": inflate(parameters["covariances"])})
    return float(np.clip(gain - (levels[-1] - levels[0]), 0, gain))
