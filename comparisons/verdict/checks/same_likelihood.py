"""`same_likelihood`: do EM and PyMC compute the same log-likelihood?

PyMC has it twice: in the ordinary model that a user can read, and in the compiled function that the other checks climb.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

import bayes
from comparisons.verdict.checks.check import Check, power_of_ten
from comparisons.verdict.tolerances import float64_noise
from comparisons.verdict.twin import on_given_rows
from comparisons.verdict.words import CheckName, Status
from em import Cause, Finding, Fit, Parameters

_NAME = CheckName.SAME_LIKELIHOOD
RANDOM_POINTS = 3  # a wrong formula is wrong almost everywhere; several points tell it from a missing constant
_SAMPLE_ROWS = 5000  # for the ordinary model at those points; it takes several times as long a row as the others

type Noise = Callable[[float], float]
"""How far two exact computations of a log-likelihood of this size can differ."""


class FaultOfTwin(Check):
    """PyMC's two forms differ from each other, so the twin can say nothing about the fit."""


@dataclass(frozen=True)
class Pair:
    """One log-likelihood by two means. The second is PyMC's."""

    value: float
    by_pymc: float

    @property
    def gap(self) -> float:
        """0 where both find some row impossible."""
        return 0.0 if self.value == self.by_pymc else self.value - self.by_pymc

    def agrees(self, noise: Noise) -> bool:
        return math.isfinite(self.gap) and abs(self.gap) <= noise(self.by_pymc)


def same_likelihood(fit: Fit, twin: bayes.Mixture, rng: np.random.Generator) -> Check:
    """At the estimate and at random points. PyMC gets the rows as they came."""
    problem, model = fit.fitted_problem, fit.model
    points = model.pack(bayes.random_parameters(twin, RANDOM_POINTS, rng))
    estimate, elsewhere = model.unpack(fit.point), [model.unpack(point) for point in points]
    twin = on_given_rows(twin, problem)

    compiled = twin.log_likelihood(estimate)
    of_model = [Pair(twin.pymc_model_log_likelihood(estimate), compiled), *_model_on_a_sample(twin, elsewhere)]
    of_em = [Pair(fit.objective, compiled)]
    for by_em, parameters in zip(problem.objective(points).tolist(), elsewhere, strict=True):
        of_em.append(Pair(by_em, twin.log_likelihood(parameters)))
    return compared(of_model, of_em, partial(float64_noise, problem), degenerate=fit.degenerate)


def compared(of_model: Sequence[Pair], of_em: Sequence[Pair], noise: Noise, *, degenerate: bool) -> Check:
    """`of_model` hold PyMC's two forms to each other, and `of_em`, if any, EM to PyMC. Each leads with the estimate."""
    if degenerate and not all(pair.agrees(noise) for pair in (*of_model[:1], *of_em[:1])):
        return Check(_NAME, Status.NOT_CHECKED, "a collapsed component leaves no digits to compare")
    if differing := [pair for pair in of_model if not pair.agrees(noise)]:
        return _fault_of_twin(differing[0])
    if not all(pair.agrees(noise) for pair in of_em):
        return _fault_of_em(of_em, noise)
    greatest = max(abs(pair.gap) for pair in (*of_em, *of_model))
    return Check(_NAME, Status.HOLDS, f"within {power_of_ten(greatest)} at {len(of_model)} points")


def _model_on_a_sample(twin: bayes.Mixture, points: Sequence[Parameters]) -> list[Pair]:
    stride = math.ceil(len(twin.counts) / _SAMPLE_ROWS)
    sample = twin.on_rows(twin.values[::stride], twin.counts[::stride])
    return [Pair(sample.pymc_model_log_likelihood(point), sample.log_likelihood(point)) for point in points]


def _fault_of_twin(pair: Pair) -> FaultOfTwin:
    detail = f"PyMC's model has {pair.value:.6f} where its compiled function has {pair.by_pymc:.6f}"
    message = f"{detail}. The fault is the twin's, so nothing is known about the fit."
    return FaultOfTwin(_NAME, Status.FAILS, detail, (Finding(Cause.WRONG_LIKELIHOOD, message),))


def _fault_of_em(pairs: Sequence[Pair], noise: Noise) -> Check:
    """The first pair is that at the estimate."""
    at_estimate, gaps = pairs[0], [pair.gap for pair in pairs]
    detail = f"EM has {at_estimate.value:.6f} and PyMC {at_estimate.by_pymc:.6f} at the estimate"
    fault = "The density itself is wrong"
    if np.isfinite(gaps).all() and np.ptp(gaps) <= noise(min(pair.by_pymc for pair in pairs)):
        fault = "The gap is the same at every point: a constant is missing"
    finding = Finding(Cause.WRONG_LIKELIHOOD, f"{detail}. {fault}; check it term by term.")
    return Check(_NAME, Status.FAILS, detail, (finding,))
