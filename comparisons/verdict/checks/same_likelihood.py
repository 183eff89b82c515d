"""`same_likelihood`: do EM and PyMC compute the same log-likelihood?

PyMC has it twice: in the ordinary model that a user can read, and in the compiled function that the other checks climb.
"""

import numpy as np

import bayes
from comparisons.verdict.checks.check import Check, power_of_ten
from comparisons.verdict.tolerances import float64_noise
from comparisons.verdict.twin import on_given_rows
from comparisons.verdict.words import CheckName, Status
from em import Array, Cause, Finding, Fit, Problem

_NAME = CheckName.SAME_LIKELIHOOD
_RANDOM_POINTS = 3  # a wrong formula is wrong almost everywhere; several points tell it from a missing constant


class FaultOfTwin(Check):
    """EM agrees with one of PyMC's two forms and not with the other, so the twin can say nothing about the fit."""


def same_likelihood(fit: Fit, twin: bayes.Twin, rng: np.random.Generator) -> Check:
    """At the estimate, and then at random points."""
    problem, model = fit.fitted_problem, fit.model
    elsewhere = model.pack(bayes.random_parameters(twin, _RANDOM_POINTS, rng))
    each = [model.unpack(point) for point in (fit.point, *elsewhere)]
    unmerged = on_given_rows(twin, problem)
    by_em = np.array([fit.log_likelihood, *problem.log_likelihood(elsewhere)])
    ordinary = np.array([unmerged.pymc_model_log_likelihood(parameters) for parameters in each])
    compiled = np.array([unmerged.log_likelihood(parameters) for parameters in each])

    as_ordinary, as_compiled = _same(problem, by_em, ordinary), _same(problem, by_em, compiled)
    if fit.degenerate and not (as_ordinary[0] and as_compiled[0]):
        return Check(_NAME, Status.NOT_CHECKED, "a collapsed component leaves no digits to compare")
    if as_ordinary.all() and as_compiled.all():
        greatest = np.abs([_gaps(by_em, ordinary), _gaps(by_em, compiled)]).max()
        return Check(_NAME, Status.HOLDS, f"within {power_of_ten(greatest)} at {len(each)} points")
    if as_ordinary.all() or as_compiled.all():
        first = np.argmin(as_ordinary & as_compiled)
        return _fault_of_twin(by_em[first], ordinary[first], compiled[first])
    return _wrong(problem, by_em, ordinary)


@np.errstate(invalid="ignore")
def _gaps(ours: Array, theirs: Array) -> Array:
    """There is no gap where both find some row impossible."""
    return np.where(ours == theirs, 0.0, ours - theirs)


def _same(problem: Problem, ours: Array, theirs: Array) -> Array:
    gaps = _gaps(ours, theirs)
    return np.isfinite(gaps) & (np.abs(gaps) <= [float64_noise(problem, level) for level in theirs])


def _wrong(problem: Problem, ours: Array, theirs: Array) -> Check:
    gaps = _gaps(ours, theirs)
    detail = f"EM has {ours[0]:.6f} and PyMC {theirs[0]:.6f} at the estimate"
    fault = "The density itself is wrong"
    if np.isfinite(gaps).all() and np.ptp(gaps) <= float64_noise(problem, theirs.min()):
        fault = "The gap is the same at every point: a constant is missing"
    finding = Finding(Cause.WRONG_LIKELIHOOD, f"{detail}. {fault}; check it term by term.")
    return Check(_NAME, Status.FAILS, detail, (finding,))


def _fault_of_twin(by_em: float, ordinary: float, compiled: float) -> FaultOfTwin:
    detail = f"PyMC's model has {ordinary:.6f} and its compiled function {compiled:.6f}, where EM has {by_em:.6f}"
    message = f"{detail}. PyMC's two forms of the likelihood differ, so the fault is the twin's and not the fit's."
    return FaultOfTwin(_NAME, Status.FAILS, detail, (Finding(Cause.WRONG_LIKELIHOOD, message),))
