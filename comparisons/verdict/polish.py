"""`same_optimum`: can PyMC, maximising the likelihood alone, improve on the estimate?"""

from dataclasses import dataclass, replace

import numpy as np

import bayes
from bayes import optima
from comparisons.verdict import tolerances
from comparisons.verdict.checks import Check, failed_optimiser, power_of_ten, rounding
from comparisons.verdict.rounding import best_unrounded
from comparisons.verdict.words import CheckName, Status
from em import Array, Cause, Degeneracy, Finding, Fit, Problem, Settings

_NAME = CheckName.SAME_OPTIMUM
_NUDGED_RUNS = 4  # each leaves a saddle unless it starts almost exactly on the ridge, so a few are enough
_ONWARD = Settings(max_iter=2000)  # enough for EM to show whether it is heading for a spike
_STALLED = 1e-3  # a step that wins less than this share of the gain would need thousands more like it
_LOSS = tolerances.SAME_OPTIMUM / 100  # a true step loses nothing, so this need only clear PyMC's own tolerance


@dataclass(frozen=True)
class Polish:
    """The maximum that PyMC reaches from the estimate."""

    check: Check
    point: Array
    log_likelihood: float
    gain: float
    """From the estimate as it stands, with nothing forgiven."""
    others: tuple[Array, ...] = ()
    """Higher points that nearby runs ended on."""
    forgiven: float = 0.0
    """The part of the gain that the rounding of given values can explain."""
    unrounded: Array | None = None
    """The best point that rounds to the given values."""


@dataclass(frozen=True)
class _Ascent:
    """Where PyMC's climb from the estimate ended, and what it met on the way."""

    end: optima.Optimum
    curves_upward: bool
    """Whether the likelihood is convex in some direction at the estimate."""
    left_boundary: bool = False
    left_saddle: bool = False
    came_back: bool = False
    """Whether perturbed runs returned to the end, which shows that it is a maximum."""
    others: tuple[optima.Optimum, ...] = ()


def same_optimum(fit: Fit, mixture: bayes.Mixture, rng: np.random.Generator, slack: Array | None = None) -> Polish:
    """`slack` says how far each entry of the point may be off because it was rounded."""
    model = fit.model
    level = mixture.log_likelihood(model.unpack(fit.point))
    ascent = _ascend(fit, mixture, level, rng)
    maximum, gain = model.pack(ascent.end.parameters), float(ascent.end.value - level)
    unrounded, forgiven = None, 0.0
    if slack is not None:
        unrounded, forgiven = best_unrounded(fit.fitted_problem, fit.point, slack, maximum)
    check = _wrong_step(fit, ascent.end) or _check(fit, ascent, gain, forgiven)
    others = tuple(model.pack(other.parameters) for other in ascent.others)
    return Polish(check, maximum, ascent.end.value, gain, others, forgiven, unrounded)


def _ascend(fit: Fit, mixture: bayes.Mixture, level: float, rng: np.random.Generator) -> _Ascent:
    """Climb from the estimate and from just inside any boundary. If that gains little, perturb the end as well."""
    around = optima.explore(mixture, fit.model.unpack(fit.point))
    curves_upward = around.curves_upward
    if _is_higher(around.direct, level) and _degenerate(fit, around.direct):
        # A long quasi-Newton step can overshoot into a spike, so PyMC also starts where more EM would lead.
        onward = fit.fitted_problem.climb(fit.point, _ONWARD)
        if not onward.collapsed:
            around = optima.explore(mixture, fit.model.unpack(onward.point))
    ascent = _Ascent(around.direct, curves_upward)
    if around.inward and _is_higher(around.inward, around.direct.value):
        if fit.boundary.any():
            return replace(ascent, end=around.inward, left_boundary=True)
        ascent = replace(ascent, others=(around.inward,))
    if ascent.end.converged and ascent.end.value - level < tolerances.CLOSE:
        return _perturbed(fit, mixture, around, ascent, rng)
    return ascent


def _perturbed(
    fit: Fit, mixture: bayes.Mixture, around: optima.Neighbourhood, ascent: _Ascent, rng: np.random.Generator
) -> _Ascent:
    """Runs from ever nearer the end, until all come back. If even the nearest climb higher, the end is a saddle."""
    level = ascent.end.value
    for radius in tolerances.NUDGES:
        runs = optima.nudged(mixture, around.peak, radius, _NUDGED_RUNS, rng)
        at_the_level = all(abs(run.value - level) <= tolerances.SAME_OPTIMUM for run in runs)
        if at_the_level and any(run.converged for run in runs):
            return replace(ascent, came_back=True)
        higher = [run for run in runs if _is_higher(run, level)]
        ascent = replace(ascent, others=(*ascent.others, *higher))
    if not higher:
        return ascent
    sound = [run for run in ascent.others if not _degenerate(fit, run)]
    return replace(ascent, end=max(sound or ascent.others, key=lambda run: run.value), left_saddle=True)


def _is_higher(optimum: optima.Optimum, level: float) -> bool:
    return optimum.value > level + tolerances.SAME_OPTIMUM


def _degenerate(fit: Fit, optimum: optima.Optimum) -> Degeneracy | None:
    return fit.fitted_problem.degeneracy_ahead(fit.model.pack(optimum.parameters))


def gain_of_a_step(problem: Problem, point: Array) -> float:  # TRANSITIONAL: use the problem's method
    return problem.gain_of_a_step(point)


def _wrong_step(fit: Fit, end: optima.Optimum) -> Check | None:
    """Acceleration follows the true gradient, and can carry a wrong M-step to the maximum; one plain step shows it."""
    loss = -fit.fitted_problem.gain_of_a_step(fit.model.pack(end.parameters))
    if not loss > _LOSS + rounding(fit.fitted_problem, end.value) or _degenerate(fit, end):
        return None
    detail = f"one EM step from PyMC's maximum loses {loss:.3g}"
    finding = Finding(Cause.WRONG_STEP, f"The step is wrong: {detail}. Check the M-step's formulas.")
    return Check(_NAME, Status.FAILS, detail, (finding,))


def _check(fit: Fit, ascent: _Ascent, gain: float, forgiven: float) -> Check:
    """Rounding is forgiven within half a standard error. Beyond that it can only leave the question open."""
    unexplained = gain - forgiven
    if gain >= tolerances.CLOSE > unexplained:
        return _too_few_digits(gain, unexplained)
    if unexplained < tolerances.SAME_OPTIMUM:
        return _at_maximum(ascent, gain)
    detail = f"PyMC gains {gain:.3g} from the estimate"
    if forgiven >= tolerances.SAME_OPTIMUM:
        detail += f"; rounding of the given values explains {forgiven:.3g} of that"
    # A small gain shows the fit to be close only if the ascent is known to have ended at a maximum.
    escaped = (ascent.left_boundary or ascent.left_saddle) and ascent.end.converged
    certain = gain >= tolerances.CLOSE or ascent.came_back or escaped
    return Check(_NAME, Status.FAILS if certain else Status.NOT_CHECKED, detail, (_why_short(fit, ascent, gain),))


def _too_few_digits(gain: float, unexplained: float) -> Check:
    share = "all" if unexplained < tolerances.SAME_OPTIMUM else f"all but {unexplained:.2g}"
    message = (
        f"As given, the values are {gain:.3g} of log-likelihood short of the maximum, which is more than half a "
        f"standard error. Rounding alone could explain {share} of that. Give them with more digits."
    )
    detail = f"PyMC gains {gain:.3g} from the estimate, but the given values have too few digits to tell why"
    return Check(_NAME, Status.NOT_CHECKED, detail, (Finding(Cause.TOO_FEW_DIGITS, message),))


def _at_maximum(ascent: _Ascent, gain: float) -> Check:
    if not ascent.came_back:
        detail = "perturbed runs did not come back" if ascent.end.converged else "PyMC's optimiser did not converge"
        return Check(_NAME, Status.NOT_CHECKED, detail, (failed_optimiser(detail),))
    if gain < tolerances.SAME_OPTIMUM:
        return Check(_NAME, Status.HOLDS, f"PyMC cannot improve on this fit (gain < {power_of_ten(gain)})")
    return Check(
        _NAME, Status.HOLDS, f"PyMC gains {gain:.2g}, which is forgiven: rounding of the given values explains it"
    )


def _why_short(fit: Fit, ascent: _Ascent, gain: float) -> Finding:
    left = f"{gain:.3g} of log-likelihood"
    if ascent.left_boundary:
        return Finding(Cause.BOUNDARY, f"A value is stuck at 0 or 1, which costs {left}. Restart from just inside.")
    if ascent.left_saddle or (gain >= tolerances.CLOSE and _looks_like_a_saddle(fit, ascent, gain)):
        text = f"The fit sits at a saddle, where EM barely moves, with {left} still to gain."
        return Finding(Cause.SADDLE, f"{text} Start from components that differ more.")
    if reason := _degenerate(fit, ascent.end):
        text = f"The fit is no maximum, and climbing on ends where {reason}."
        return Finding(Cause.DEGENERATE, f"{text} Try a smaller K or a tied covariance.")
    return Finding(
        Cause.STOPPED_EARLY, f"EM stopped with {left} still to gain. Iterate longer, to a tighter tolerance."
    )


def _looks_like_a_saddle(fit: Fit, ascent: _Ascent, gain: float) -> bool:
    stalled = ascent.curves_upward and fit.fitted_problem.gain_of_a_step(fit.point) < _STALLED * gain
    return stalled or fit.fitted_problem.has_alike_components(fit.point)
