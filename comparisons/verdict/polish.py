"""`same_optimum`: can PyMC, maximising the likelihood alone, improve on the estimate?"""

from dataclasses import dataclass

import numpy as np

import bayes
from bayes import optima
from comparisons.verdict import tolerances
from comparisons.verdict.checks import Check, failed_optimiser, has_alike_components, power_of_ten, rounding
from em import degeneracy
from em.arrays import Array
from em.climbing import Settings, climb
from em.result import Finding, Fit
from em.step import step

_NUDGED_RUNS = 4


@dataclass(frozen=True)
class Polish:
    """The maximum that PyMC reaches from the estimate. `others` are higher points that nearby runs ended on."""

    check: Check
    point: Array
    log_likelihood: float
    gain: float
    others: tuple[Array, ...] = ()


def same_optimum(fit: Fit, mixture: bayes.Mixture, rng: np.random.Generator, slack: Array | None = None) -> Polish:
    """`slack` says how far each entry of the point may be off because it was printed with few digits."""
    model, data = fit.model, fit.fitted_problem.data
    level, around = mixture.log_likelihood(model.unpack(fit.point)), optima.explore(mixture, model.unpack(fit.point))
    curves_upward = around.curves_upward
    if around.direct.value - level > tolerances.SAME_OPTIMUM and _degenerate(fit, around.direct):
        # A long quasi-Newton step can overshoot into a spike, so PyMC also starts where more EM would lead.
        onward = climb(model, data, fit.point[None], Settings(max_iter=2000))
        around = around if onward.collapsed[0] else optima.explore(mixture, model.unpack(onward.points[0]))
    end, cause, others = around.direct, None, []
    if around.inward and around.inward.value > end.value + tolerances.SAME_OPTIMUM:
        end, cause, others = (around.inward, "boundary", []) if fit.boundary.any() else (end, None, [around.inward])
    if slack is not None:
        nearest = model.normalise(np.clip(model.pack(end.parameters), fit.point - slack, fit.point + slack))
        level = np.fmax(level, step(model, data, nearest[None]).log_likelihood[0])
    came_back = False
    for radius in tolerances.NUDGES if end.converged and end.value - level < tolerances.CLOSE and not cause else ():
        runs = optima.nudged(mixture, around.peak, radius, _NUDGED_RUNS, rng)
        if came_back := all(abs(run.value - end.value) <= tolerances.SAME_OPTIMUM for run in runs):
            break
        others += (higher := [run for run in runs if run.value > end.value + tolerances.SAME_OPTIMUM])
        if higher and radius == tolerances.NUDGES[-1]:
            end, cause = max(others, key=lambda run: (not _degenerate(fit, run), run.value)), "saddle"
    point, gain = model.pack(end.parameters), float(end.value - level)
    check = _wrong_step(fit, end) or (
        _short(fit, end, gain, cause, curves_upward, came_back)
        if gain >= tolerances.SAME_OPTIMUM
        else _level(end, gain, came_back)
    )
    return Polish(check, point, end.value, gain, tuple(model.pack(other.parameters) for other in others))


def _degenerate(fit: Fit, optimum: optima.Optimum) -> str | None:
    return degeneracy.judge(fit.model, fit.fitted_problem.data, fit.model.pack(optimum.parameters))


def _gain_of_a_step(fit: Fit, point: Array) -> float:
    history = climb(fit.model, fit.fitted_problem.data, point[None], Settings(0, 1, accelerate=False)).history
    return history[-1] - history[0]


def _wrong_step(fit: Fit, end: optima.Optimum) -> Check | None:
    """Acceleration follows the true gradient, and can carry a wrong M-step to the maximum; one plain step shows it."""
    loss = -_gain_of_a_step(fit, fit.model.pack(end.parameters))
    if not loss > tolerances.SAME_OPTIMUM / 100 + rounding(fit.fitted_problem, end.value) or _degenerate(fit, end):
        return None
    detail = f"one EM step from PyMC's maximum loses {loss:.3g}"
    finding = Finding("wrong_step", f"The step is wrong: {detail}. Check the M-step's formulas.")
    return Check("same_optimum", "fails", detail, (finding,))


def _level(end: optima.Optimum, gain: float, came_back: bool) -> Check:
    if came_back:
        detail = f"PyMC gains under {power_of_ten(gain)}, and {_NUDGED_RUNS} perturbed runs come back"
        return Check("same_optimum", "holds", detail)
    detail = "perturbed runs did not come back" if end.converged else "PyMC's optimiser did not converge"
    return Check("same_optimum", "not checked", detail, (failed_optimiser(detail),))


def _short(
    fit: Fit, end: optima.Optimum, gain: float, cause: str | None, curves_upward: bool, came_back: bool
) -> Check:
    """A small gain shows the fit to be close only if the ascent is known to have ended at a maximum."""
    left, far = f"{gain:.3g} of log-likelihood", gain >= tolerances.CLOSE
    stalled = curves_upward and _gain_of_a_step(fit, fit.point) < 1e-3 * gain
    if cause == "boundary":
        finding = Finding(cause, f"A value is stuck at 0 or 1, which costs {left}. Restart from just inside.")
    elif cause or (far and (stalled or has_alike_components(fit))):
        text = f"The fit sits at a saddle, where EM barely moves, with {left} still to gain."
        finding = Finding("saddle", f"{text} Start from components that differ more.")
    elif degenerate := _degenerate(fit, end):
        text = f"The fit is no maximum, and climbing on ends where {degenerate}."
        finding = Finding("degenerate", f"{text} Try a smaller K or a tied covariance.")
    else:
        finding = Finding(
            "stopped_early", f"EM stopped with {left} still to gain. Iterate longer, to a tighter tolerance."
        )
    certain = far or came_back or (cause and end.converged)
    return Check(
        "same_optimum", "fails" if certain else "not checked", f"PyMC gains {gain:.3g} from the estimate", (finding,)
    )
