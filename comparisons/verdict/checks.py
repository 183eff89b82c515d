"""What a check is, and the two that look at log-likelihoods alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import bayes
from bayes import optima
from comparisons.verdict import tolerances
from comparisons.verdict.twin import on_given_rows
from comparisons.verdict.words import CheckName, Status
from em import Cause, Finding, Fit, Problem
from em.phrases import counted

_RANDOM_POINTS = 3


@dataclass(frozen=True)
class Check:
    name: CheckName
    status: Status | str  # TRANSITIONAL: only a Status
    detail: str
    findings: tuple[Finding, ...] = ()


def power_of_ten(gap: float) -> str:
    """The next power of ten, for a gap too small to be worth its digits."""
    return f"1e{np.ceil(np.log10(max(gap, 1e-12))):.0f}"


def rounding(problem: Problem, level: float) -> float:
    """Log-factorials of large counts cancel in the density, and leave their own rounding behind."""
    data = problem.in_memory
    cancelled = float(np.abs(data.values[len(problem.model.family.columns) :]).sum(0) @ data.multiplicities)
    return tolerances.ROUNDING * (abs(level) + data.n_observations) + 1e-13 * cancelled


def same_likelihood(fit: Fit, mixture: bayes.Mixture, rng: np.random.Generator) -> Check:
    problem, model = fit.fitted_problem, fit.model
    points = model.pack(mixture.parameters(np.array(optima.random_starts(mixture, _RANDOM_POINTS, rng))))
    ours = [fit.log_likelihood, *problem.log_likelihood(points)]
    unmerged = on_given_rows(mixture, problem)
    theirs = [unmerged.log_likelihood(model.unpack(point)) for point in (fit.point, *points)]
    gaps = np.subtract(ours, theirs)
    if fit.degenerate and not abs(gaps[0]) <= rounding(problem, theirs[0]):
        return Check(CheckName.SAME_LIKELIHOOD, Status.NOT_CHECKED, "a collapsed component leaves no digits to compare")
    if all(abs(gap) <= rounding(problem, level) for gap, level in zip(gaps, theirs, strict=True)):
        return Check(
            CheckName.SAME_LIKELIHOOD, Status.HOLDS, f"within {power_of_ten(np.abs(gaps).max())} at {len(gaps)} points"
        )
    constant = np.ptp(gaps) <= rounding(problem, min(theirs))
    kind = "The gap is the same at every point: a constant is missing" if constant else "The density itself is wrong"
    detail = f"EM has {ours[0]:.6f} and PyMC {theirs[0]:.6f} at the estimate"
    return Check(
        CheckName.SAME_LIKELIHOOD,
        Status.FAILS,
        detail,
        (Finding(Cause.WRONG_LIKELIHOOD, f"{detail}. {kind}; check it term by term."),),
    )


def monotone(problem: Problem, history: Sequence[float], float32_noise: float = 0.0) -> Check:
    """A fall is measured from the highest value so far, so that many small ones add up."""
    if len(history) < 2:
        return Check(CheckName.MONOTONE, Status.NOT_CHECKED, "no history of log-likelihoods")
    falls = np.maximum.accumulate(history) - history
    float64_noise = rounding(problem, history[-1])
    if falls.max() <= float64_noise:
        return Check(CheckName.MONOTONE, Status.HOLDS, f"never fell in {counted(len(history) - 1, 'iteration')}")
    if falls.max() <= float64_noise + float32_noise:
        if falls.max() >= tolerances.CLOSE:
            return Check(
                CheckName.MONOTONE, Status.NOT_CHECKED, f"fell by {falls.max():.2g}, but float32 is too coarse to tell"
            )
        return Check(
            CheckName.MONOTONE,
            Status.HOLDS,
            f"fell by {falls.max():.2g} at most, which is forgiven: float32 explains it",
        )
    iteration = int(np.argmax(falls > float64_noise + float32_noise))
    detail = f"fell by {falls[iteration]:.3g} at iteration {iteration}"
    message = f"The log-likelihood {detail}, which a true EM step cannot do. Test the step with check_step."
    return Check(CheckName.MONOTONE, Status.FAILS, detail, (Finding(Cause.NOT_MONOTONE, message),))


def failed_optimiser(detail: str) -> Finding:
    return Finding(Cause.OPTIMISER_FAILED, f"Nothing is confirmed, since {detail}. Try another --seed or a smaller K.")
