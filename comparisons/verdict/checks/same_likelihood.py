"""`same_likelihood`: do EM and PyMC compute the same log-likelihood?

PyMC has it twice: in the ordinary model that a user can read, and in the compiled function that the other checks climb.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import bayes
from comparisons.verdict.checks.check import Check, power_of_ten
from comparisons.verdict.tolerances import float64_noise
from comparisons.verdict.twin import on_given_rows
from comparisons.verdict.words import CheckName, Status
from em import Cause, Finding, Fit, Parameters, Problem

_NAME = CheckName.SAME_LIKELIHOOD
_RANDOM_POINTS = 3  # a wrong formula is wrong almost everywhere; several points tell it from a missing constant
_SAMPLE_ROWS = 5000  # for the ordinary model at those points; it takes several times as long a row as the others


class FaultOfTwin(Check):
    """PyMC's two forms differ from each other, so the twin can say nothing about the fit."""


@dataclass(frozen=True)
class _Pair:
    """One log-likelihood, by EM or by the ordinary model, and by the compiled function."""

    value: float
    compiled: float

    @property
    def gap(self) -> float:
        """0 where both find some row impossible."""
        return 0.0 if self.value == self.compiled else self.value - self.compiled

    def agrees(self, problem: Problem) -> bool:
        return math.isfinite(self.gap) and abs(self.gap) <= float64_noise(problem, self.compiled)


def same_likelihood(fit: Fit, twin: bayes.Twin, rng: np.random.Generator) -> Check:
    """At the estimate and at random points. PyMC gets the rows as they came."""
    problem, model = fit.fitted_problem, fit.model
    points = model.pack(bayes.random_parameters(twin, _RANDOM_POINTS, rng))
    estimate, elsewhere = model.unpack(fit.point), [model.unpack(point) for point in points]
    twin = on_given_rows(twin, problem)

    compiled = twin.log_likelihood(estimate)
    em_at_estimate = _Pair(fit.log_likelihood, compiled)
    model_at_estimate = _Pair(twin.pymc_model_log_likelihood(estimate), compiled)
    if fit.degenerate and not (em_at_estimate.agrees(problem) and model_at_estimate.agrees(problem)):
        return Check(_NAME, Status.NOT_CHECKED, "a collapsed component leaves no digits to compare")

    of_model = [model_at_estimate, *_model_on_a_sample(twin, elsewhere)]
    if differing := [pair for pair in of_model if not pair.agrees(problem)]:
        return _fault_of_twin(differing[0])

    of_em = [em_at_estimate]
    for by_em, parameters in zip(problem.log_likelihood(points).tolist(), elsewhere, strict=True):
        of_em.append(_Pair(by_em, twin.log_likelihood(parameters)))
    if not all(pair.agrees(problem) for pair in of_em):
        return _fault_of_em(problem, of_em)

    greatest = max(abs(pair.gap) for pair in (*of_em, *of_model))
    return Check(_NAME, Status.HOLDS, f"within {power_of_ten(greatest)} at {len(of_em)} points")


def _model_on_a_sample(twin: bayes.Twin, points: Sequence[Parameters]) -> list[_Pair]:
    stride = math.ceil(len(twin.counts) / _SAMPLE_ROWS)
    sample = twin.on_rows(twin.values[::stride], twin.counts[::stride])
    return [_Pair(sample.pymc_model_log_likelihood(point), sample.log_likelihood(point)) for point in points]


def _fault_of_twin(pair: _Pair) -> FaultOfTwin:
    detail = f"PyMC's model has {pair.value:.6f} where its compiled function has {pair.compiled:.6f}"
    message = f"{detail}. The fault is the twin's, so nothing is known about the fit."
    return FaultOfTwin(_NAME, Status.FAILS, detail, (Finding(Cause.WRONG_LIKELIHOOD, message),))


def _fault_of_em(problem: Problem, pairs: Sequence[_Pair]) -> Check:
    """The first pair is that at the estimate."""
    at_estimate, gaps = pairs[0], [pair.gap for pair in pairs]
    detail = f"EM has {at_estimate.value:.6f} and PyMC {at_estimate.compiled:.6f} at the estimate"
    fault = "The density itself is wrong"
    if np.isfinite(gaps).all() and np.ptp(gaps) <= float64_noise(problem, min(pair.compiled for pair in pairs)):
        fault = "The gap is the same at every point: a constant is missing"
    finding = Finding(Cause.WRONG_LIKELIHOOD, f"{detail}. {fault}; check it term by term.")
    return Check(_NAME, Status.FAILS, detail, (finding,))
