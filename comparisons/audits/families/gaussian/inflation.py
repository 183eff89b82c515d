"""Covariances that are too wide in a finished fit: by a denominator such as n - 1, or by a ridge.

Each fault leaves its own pattern in the excess of the given covariances over those of a true M-step. A fault is named
when some amount of its pattern leaves next to nothing of the excess.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from comparisons.audits.fault import Bias, Fault
from em import Array, Cause, Finding

_UNEXPLAINED = 0.01  # of a step's gain, when a pattern alone must identify the fault
_UNEXPLAINED_IF_KNOWN = 0.5  # of the excess, when the program is known to have the fault
_NEARLY_ONE_ROW = 0.7  # NumPy's `aweights` take a little less than one row from a denominator
_ROW_ERROR = 0.1  # how far the rows lost from a denominator, as measured, can be from 1 or from K
_LEAST_DENOMINATOR = 0.1  # keeps n - 1 positive for a component of under one row
_NEGATIVE_RIDGE = 0.05  # a ridge is nowhere negative by more than this share of its greatest part
_SAME_COST = 0.05  # a guessed ridge must explain the gain to within this share
_MOST_OF_THE_GAIN = 0.8  # a fault that costs less leaves an early stop to be named as well
_REPLAYED_STEPS = 100  # the replay starts near its own end, so this many get there


@dataclass(frozen=True)
class Excess:
    """The given covariances beside those of the M-step from the same point; both (K, D, D)."""

    given: Array
    exact: Array
    sizes: Array
    """The rows behind each covariance, (K, 1, 1)."""

    @classmethod
    def of(cls, bias: Bias) -> Self:
        model, n = bias.problem.model, bias.problem.data.n_observations
        given, exact = model.unpack(bias.point), model.unpack(bias.after)
        sizes = np.full(model.k, n) if bias.parameter.shared else exact["weights"] * n
        return cls(given[bias.parameter.name], exact[bias.parameter.name], sizes[:, None, None])

    @property
    def denominators(self) -> Array:
        return np.maximum(self.sizes - 1, _LEAST_DENOMINATOR)

    @property
    def least_variances(self) -> Array:
        return np.linalg.diagonal(self.given).min(0)

    def rows_lost(self, elsewhere: float, plausible: Iterable[int]) -> float | None:
        """From the denominators, if that explains the excess and is one or another `plausible` number.

        `elsewhere` is the share of a step's gain that comes from the other parameters.
        """
        of_one_row = self.exact / self.denominators
        (lost,) = self._amounts([of_one_row])
        is_whole = _NEARLY_ONE_ROW < lost < 1 + _ROW_ERROR or any(abs(lost - rows) < _ROW_ERROR for rows in plausible)
        return float(lost) if is_whole and self._is_explained(lost * of_one_row, elsewhere) else None

    def ridge(self, elsewhere: float) -> Array | None:
        """What was added to each column's variances, if that explains the excess."""
        ridge = self._amounts([np.diag(one_column) for one_column in np.eye(len(self.least_variances))])
        relative = ridge / self.least_variances
        if relative.min() < -_NEGATIVE_RIDGE * relative.max():
            return None
        return ridge if self._is_explained(np.diag(ridge), elsewhere) else None

    def _is_explained(self, explanation: Array, elsewhere: float) -> bool:
        return self.share_left(explanation) + elsewhere < _UNEXPLAINED

    def _amounts(self, patterns: list[Array]) -> Array:
        """How much of each pattern best makes up the excess, by least squares."""
        design = np.column_stack([self._in_standard_errors(pattern) for pattern in patterns])
        norms = np.linalg.norm(design, axis=0)
        amounts, *_ = np.linalg.lstsq(design / norms, self._in_standard_errors(self.given - self.exact))
        return amounts / norms

    def share_left(self, explanation: Array) -> float:
        """The share of the excess, in squared standard errors, that is left once the explanation is taken off."""
        excess = self._in_standard_errors(self.given - self.exact)
        left = excess - self._in_standard_errors(explanation)
        return float(left @ left / (excess @ excess))

    def _in_standard_errors(self, change: Array) -> Array:
        return (np.sqrt(self.sizes) * self._whitening @ change @ self._whitening.mT).ravel()

    @cached_property
    def _whitening(self) -> Array:
        return np.linalg.inv(np.linalg.cholesky(self.given))


def by_denominator(bias: Bias) -> Fault | None:
    """The excess as that of a denominator which has lost one row, or K as a pooled variance's may."""
    excess = Excess.of(bias)
    rows_lost = excess.rows_lost(bias.elsewhere, [bias.problem.model.k])
    if rows_lost is None:
        return None
    cost = cost_of(bias, lambda covariances: covariances * (1 + rows_lost / excess.denominators))
    return as_fault(of_denominator(cost), cost, bias)


def by_ridge(bias: Bias) -> Fault | None:
    """The excess as a constant that was added to each column's variances."""
    excess = Excess.of(bias)
    if bias.known_ridge is None:
        ridge = excess.ridge(bias.elsewhere)
    else:
        ridge = _known_ridge(np.broadcast_to(bias.known_ridge, excess.least_variances.shape), excess)
    if ridge is None:
        return None
    added = np.diag(ridge)
    cost = cost_of(bias, lambda covariances: covariances + added)
    if bias.known_ridge is None and abs(cost - bias.gain) > _SAME_COST * bias.gain:
        return None
    return as_fault(of_ridge(excess, ridge, cost), cost, bias)


def as_fault(finding: Finding, cost: float, bias: Bias) -> Fault:
    return Fault(finding, partly=cost < _MOST_OF_THE_GAIN * bias.gain)


def of_denominator(cost: float) -> Finding:
    message = (
        f"The variances were divided by n - 1 or the like, which costs {cost:.3g} of log-likelihood. "
        "The maximum divides by n."
    )
    return Finding(Cause.DENOMINATOR, message)


def of_ridge(excess: Excess, ridge: Array, cost: float) -> Finding:
    most_felt = ridge[(ridge / excess.least_variances).argmax()]
    message = (
        f"A ridge of about {most_felt:.2g} was added to the variances, which costs {cost:.3g} of log-likelihood. "
        "Set it (reg_covar) to 0."
    )
    return Finding(Cause.RIDGE, message)


def _known_ridge(ridge: Array, excess: Excess) -> Array | None:
    return None if excess.share_left(np.diag(ridge)) > _UNEXPLAINED_IF_KNOWN else ridge


def cost_of(bias: Bias, inflate: Callable[[Array], Array]) -> float:
    """What is still lost once EM with the suspected fault has run on from the fit."""
    model, point, name = bias.problem.model, bias.point, bias.parameter.name
    levels = []
    for _ in range(_REPLAYED_STEPS):
        step = bias.problem.step(point)
        levels.append(step.log_likelihood)
        parameters = model.unpack(step.after)
        point = model.pack(parameters | {name: inflate(parameters[name])})
    regained = levels[-1] - levels[0]
    return float(np.clip(bias.gain - regained, 0, bias.gain))
