"""Why a fit is off the maximum when iterating longer would not have helped.

A loop that stopped early is off its EM update in every parameter. A loop that converged with one wrong formula is
off in that parameter alone, and the pattern of the difference can name the formula.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from em.arrays import Array
from em.problem import Problem
from em.result import Finding
from em.step import step

_UNEXPLAINED = 0.01  # of a step's gain, when a pattern alone must identify the fault
_ALONE = 1e-4
_REPLAYED_STEPS = 100


@dataclass(frozen=True)
class Fault:
    """`partly` says that the loop also stopped before it had converged."""

    finding: Finding
    partly: bool = False


def systematic(problem: Problem, point: Array, gain: float, known_ridge: Array | None) -> Fault | None:
    model, one = problem.model, step(problem.model, problem.data, point[None])
    by_entry = (one.after[0] - point) * one.score[0]
    free = [parameter for parameter in model.layout if model.free[:, model.slices[parameter.name]].any()]
    gains = np.array([abs(by_entry[:, model.slices[parameter.name]].sum()) for parameter in free])
    worst, elsewhere = free[gains.argmax()], 1 - gains.max() / max(gains.sum(), 1e-300)
    if worst.kind == "covariance" and (fault := _inflation(problem, point, one.after[0], gain, elsewhere, known_ridge)):
        return fault
    if len(free) == 1 or elsewhere >= _ALONE:
        return None
    text = f"Every other parameter has settled, but {worst.name!r} is not what the M-step gives, which costs {gain:.3g}"
    return Fault(Finding("wrong_step", f"{text} of log-likelihood. Its update is wrong or missing; use check_step."))


def _inflation(
    problem: Problem, point: Array, after: Array, gain: float, elsewhere: float, known_ridge: Array | None
) -> Fault | None:
    """Explain the covariances' excess over the M-step's as a smaller denominator, or as a ridge on each column."""
    model = problem.model
    given, exact = (model.unpack(p)["covariances"] for p in (point, after))
    shares = np.ones(model.k) if model.layout[-1].shared else after[:, 0]
    sizes, identity = (shares * problem.data.n_observations)[:, None, None], np.eye(given.shape[-1])
    (lost,), by_denominator = _explain(given, exact, sizes, [exact / np.maximum(sizes - 1, 0.1)])
    ridge, by_ridge = _explain(given, exact, sizes, [np.diag(unit) for unit in identity])
    if by_denominator + elsewhere < _UNEXPLAINED and (0.7 < lost < 1.1 or abs(lost - model.k) < 0.1):
        cost = _cost(problem, point, gain, lambda spread: spread * (1 + lost / np.maximum(sizes - 1, 0.1)))
        text = f"The variances were divided by n - 1 or the like, which costs {cost:.3g} of log-likelihood."
        return Fault(Finding("denominator", f"{text} The maximum divides by n."), cost < 0.8 * gain)
    variances = np.diagonal(given, axis1=1, axis2=2).min(0)
    if known_ridge is not None:  # only its size is in question: does it account for most of the excess?
        ridge = np.broadcast_to(known_ridge, ridge.shape)
        if (
            np.sum(_scaled(given, sizes, given - exact - ridge * identity) ** 2)
            > np.sum(_scaled(given, sizes, given - exact) ** 2) / 2
        ):
            return None
    elif by_ridge + elsewhere >= _UNEXPLAINED or (ridge / variances).min() < -0.05 * (ridge / variances).max():
        return None
    cost = _cost(problem, point, gain, lambda spread: spread + ridge * identity)
    if known_ridge is None and abs(cost - gain) > 0.05 * gain:
        return None
    text = f"A ridge of about {ridge[(ridge / variances).argmax()]:.2g} was added to the variances, which costs"
    return Fault(Finding("ridge", f"{text} {cost:.3g} of log-likelihood. Set it (reg_covar) to 0."), cost < 0.8 * gain)


def _scaled(given: Array, sizes: Array, change: Array) -> Array:
    """A change of the covariances, in the metric of their information."""
    whiten = np.linalg.inv(np.linalg.cholesky(given))
    return (np.sqrt(sizes) * whiten @ change @ whiten.swapaxes(1, 2)).ravel()


def _explain(given: Array, exact: Array, sizes: Array, patterns: list[Array]) -> tuple[Array, float]:
    """How much of each pattern best makes up the excess, and the share of it that is left."""
    excess, design = _scaled(given, sizes, given - exact), np.column_stack([_scaled(given, sizes, p) for p in patterns])
    norms = np.linalg.norm(design, axis=0)
    amounts = np.linalg.lstsq(design / norms, excess)[0] / norms
    return amounts, float(np.sum((excess - design @ amounts) ** 2) / np.sum(excess**2))


def _cost(problem: Problem, point: Array, gain: float, inflate: Callable[[Array], Array]) -> float:
    """What is still lost once EM with the suspected fault has run on from the fit."""
    model, levels = problem.model, list[float]()
    for _ in range(_REPLAYED_STEPS):
        one = step(model, problem.data, point[None])
        parameters, levels = model.unpack(one.after[0]), [*levels, one.log_likelihood[0]]
        point = model.pack(parameters | {"covariances": inflate(parameters["covariances"])})
    return float(np.clip(gain - (levels[-1] - levels[0]), 0, gain))
