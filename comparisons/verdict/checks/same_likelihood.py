"""`same_likelihood`: do EM and PyMC compute the same log-likelihood?"""

import numpy as np

import bayes
from comparisons.verdict.checks.check import Check, power_of_ten
from comparisons.verdict.tolerances import float64_noise
from comparisons.verdict.twin import on_given_rows
from comparisons.verdict.words import CheckName, Status
from em import Cause, Finding, Fit

_NAME = CheckName.SAME_LIKELIHOOD
_RANDOM_POINTS = 3  # a wrong formula is wrong almost everywhere; several points tell it from a missing constant


def same_likelihood(fit: Fit, twin: bayes.Twin, rng: np.random.Generator) -> Check:
    """At the estimate and at random points."""
    problem, model = fit.fitted_problem, fit.model
    elsewhere = model.pack(bayes.random_parameters(twin, _RANDOM_POINTS, rng))
    ours = np.array([fit.log_likelihood, *problem.log_likelihood(elsewhere)])
    unmerged = on_given_rows(twin, problem)
    theirs = np.array([unmerged.log_likelihood(model.unpack(point)) for point in (fit.point, *elsewhere)])
    gaps, noise = ours - theirs, np.array([float64_noise(problem, level) for level in theirs])
    if fit.degenerate and not abs(gaps[0]) <= noise[0]:
        return Check(_NAME, Status.NOT_CHECKED, "a collapsed component leaves no digits to compare")
    if (np.abs(gaps) <= noise).all():
        return Check(_NAME, Status.HOLDS, f"within {power_of_ten(np.abs(gaps).max())} at {len(gaps)} points")
    detail = f"EM has {ours[0]:.6f} and PyMC {theirs[0]:.6f} at the estimate"
    fault = "The density itself is wrong"
    if np.ptp(gaps) <= noise.max():
        fault = "The gap is the same at every point: a constant is missing"
    finding = Finding(Cause.WRONG_LIKELIHOOD, f"{detail}. {fault}; check it term by term.")
    return Check(_NAME, Status.FAILS, detail, (finding,))
