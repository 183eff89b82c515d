"""The four checks of an EM result. None needs sampling."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

import bayes
from bayes import optima
from comparisons.verdict import tolerances
from comparisons.verdict.twin import on_given_rows
from em import anatomy, degeneracy
from em.arrays import Array
from em.climbing import Settings, climb
from em.phrases import counted
from em.problem import Problem
from em.result import Finding, Fit
from em.step import step

type Status = Literal["holds", "fails", "not checked"]

_RANDOM_POINTS = 3
_NUDGED_RUNS = 4


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Polish:
    """The maximum that PyMC reaches from the estimate. `others` are higher points that nearby runs ended on."""

    check: Check
    point: Array
    log_likelihood: float
    gain: float
    others: tuple[Array, ...] = ()


@dataclass(frozen=True)
class Rival:
    """A sound maximum that both likelihoods verify."""

    point: Array
    log_likelihood: float
    rests_on_tiny: bool


def _power(gap: float) -> str:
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
    ours = [fit.log_likelihood, *step(model, problem.data, points).log_likelihood]
    unmerged = on_given_rows(mixture, problem)
    theirs = [unmerged.log_likelihood(model.unpack(point)) for point in (fit.point, *points)]
    gaps = np.subtract(ours, theirs)
    if fit.degenerate and not abs(gaps[0]) <= rounding(problem, theirs[0]):
        return Check("same_likelihood", "not checked", "a collapsed component leaves no digits to compare")
    if all(abs(gap) <= rounding(problem, level) for gap, level in zip(gaps, theirs, strict=True)):
        return Check("same_likelihood", "holds", f"within {_power(np.abs(gaps).max())} at {len(gaps)} points")
    constant = np.ptp(gaps) <= rounding(problem, min(theirs))
    kind = "The gap is the same at every point: a constant is missing" if constant else "The density itself is wrong"
    detail = f"EM has {ours[0]:.6f} and PyMC {theirs[0]:.6f} at the estimate"
    return Check(
        "same_likelihood", "fails", detail, (Finding("wrong_likelihood", f"{detail}. {kind}; check it term by term."),)
    )


def monotone(problem: Problem, history: Sequence[float]) -> Check:
    if len(history) < 2:
        return Check("monotone", "not checked", "no history of log-likelihoods")
    falls = -np.diff(history)
    if not len(fell := np.flatnonzero(falls > rounding(problem, history[-1]))):
        return Check("monotone", "holds", f"never fell in {counted(len(falls), 'iteration')}")
    detail = f"fell by {falls[fell[0]]:.3g} at iteration {fell[0] + 1}"
    message = f"The log-likelihood {detail}, which a true EM step cannot do. Test the step with check_step."
    return Check("monotone", "fails", detail, (Finding("not_monotone", message),))


def same_optimum(fit: Fit, mixture: bayes.Mixture, rng: np.random.Generator, slack: Array | None = None) -> Polish:
    """`slack` says how far each entry of the point may be off because it was printed with few digits."""
    model, level = fit.model, mixture.log_likelihood(fit.model.unpack(fit.point))
    around = optima.explore(mixture, model.unpack(fit.point))
    end, cause, others = around.direct, None, []
    if around.inward and around.inward.value > end.value + tolerances.SAME_OPTIMUM:
        if fit.boundary.any():
            end, cause = around.inward, "boundary"
        else:
            others.append(around.inward)
    if slack is not None:
        nearest = model.normalise(np.clip(model.pack(end.parameters), fit.point - slack, fit.point + slack))
        level = np.fmax(level, step(model, fit.fitted_problem.data, nearest[None]).log_likelihood[0])
    came_back = False
    for radius in tolerances.NUDGES if end.converged and end.value - level < tolerances.CLOSE and not cause else ():
        runs = optima.nudged(mixture, around.peak, radius, _NUDGED_RUNS, rng)
        higher = [run for run in runs if run.value > end.value + tolerances.SAME_OPTIMUM]
        if came_back := all(abs(run.value - end.value) <= tolerances.SAME_OPTIMUM for run in runs):
            break
        others += higher
        if higher and radius == tolerances.NUDGES[-1]:
            end, cause = max(higher, key=lambda run: run.value), "saddle"
    point, gain = model.pack(end.parameters), float(end.value - level)
    if gain >= tolerances.SAME_OPTIMUM:
        certain = gain >= tolerances.CLOSE or came_back or (cause and end.converged)
        found = _why_short(fit, point, gain, cause, around.curves_upward)
        check = Check(
            "same_optimum", "fails" if certain else "not checked", f"PyMC gains {gain:.3g} from the estimate", found
        )
    elif came_back:
        check = Check(
            "same_optimum", "holds", f"PyMC gains under {_power(gain)}, and {_NUDGED_RUNS} perturbed runs come back"
        )
    else:
        detail = "perturbed runs did not come back" if end.converged else "PyMC's optimiser did not converge"
        check = Check("same_optimum", "not checked", detail, (_failed_optimiser(detail),))
    return Polish(check, point, end.value, gain, tuple(model.pack(other.parameters) for other in others))


def _failed_optimiser(detail: str) -> Finding:
    return Finding("optimiser_failed", f"Nothing is confirmed, since {detail}. Try another --seed or a smaller K.")


def _why_short(fit: Fit, peak: Array, gain: float, cause: str | None, curves_upward: bool) -> tuple[Finding, ...]:
    model, problem, left = fit.model, fit.fitted_problem, f"{gain:.3g} of log-likelihood"
    if degenerate := degeneracy.judge(model, problem.data, peak):
        text = f"The fit is no maximum, and climbing on ends where {degenerate}. Try a smaller K or a tied covariance."
        return (Finding("degenerate", text),)
    at_peak = climb(model, problem.data, peak[None], Settings(0, 1, accelerate=False)).history
    if at_peak[0] - at_peak[-1] > tolerances.SAME_OPTIMUM / 100 + rounding(problem, at_peak[0]):
        text = f"One EM step from the true maximum loses {at_peak[0] - at_peak[-1]:.3g}, so the step is wrong; "
        return (Finding("wrong_step", f"{text}the fit lacks {left}. Check the M-step's formulas."),)
    if cause == "boundary":
        return (Finding("boundary", f"A value is stuck at 0 or 1, which costs {left}. Restart from just inside."),)
    onward = climb(model, problem.data, fit.point[None], Settings(0, 1, accelerate=False)).history
    stalled = curves_upward and onward[-1] - onward[0] < 1e-3 * gain
    if gain >= tolerances.CLOSE and (cause or stalled or _alike(fit)):
        text = f"The fit sits at a saddle, where EM barely moves, {left} below a maximum."
        return (Finding("saddle", f"{text} Start from components that differ more."),)
    return (
        Finding("stopped_early", f"EM stopped with {left} still to gain. Iterate longer, with a tighter tolerance."),
    )


def _alike(fit: Fit) -> bool:
    return anatomy.least_difference(fit.model, fit.fitted_problem.probe, fit.point) < anatomy.ALIKE / 2


def best_optimum(
    fit: Fit, mixture: bayes.Mixture, polish: Polish, maxima: Sequence[optima.Optimum], others: Sequence[Array]
) -> tuple[Check, Rival | None]:
    """`maxima` come from PyMC's own starts; `others` are further points that may be higher."""
    to_beat = -np.inf if fit.degenerate else polish.log_likelihood + tolerances.SAME_OPTIMUM
    points = [fit.model.pack(optimum.parameters) for optimum in maxima if optimum.value > to_beat]
    rivals = [r for point in (*points, *polish.others, *others) if (r := _verified(fit, mixture, point, to_beat))]
    if rivals:
        rival = max(rivals, key=lambda r: (not r.rests_on_tiny, r.log_likelihood))
        return _beaten(fit, polish, rival), rival
    if not any(optimum.converged for optimum in maxima) and not points:
        detail = "none of PyMC's own starts converged"
        return Check("best_optimum", "not checked", detail, (_failed_optimiser(detail),)), None
    if fit.degenerate:
        return Check("best_optimum", "not checked", "PyMC's own starts find no sound maximum either"), None
    reached = sum(o.hits for o in maxima if abs(o.value - polish.log_likelihood) <= tolerances.SAME_OPTIMUM)
    rejected = f"; {len(points)} higher but degenerate" * bool(points)
    return Check(
        "best_optimum", "holds", f"{reached} of PyMC's own {optima.N_STARTS} starts reach it, none beats it{rejected}"
    ), None


def _verified(fit: Fit, mixture: bayes.Mixture, start: Array, to_beat: float) -> Rival | None:
    """A run on its way to a spike is higher but no maximum, so each candidate is converged before it is judged."""
    model, data = fit.model, fit.fitted_problem.data
    run = climb(model, data, start[None], Settings(max_iter=2000))
    point = run.points[0]
    if not run.history[-1] > to_beat or degeneracy.reasons(model, data, run.points, run.collapsed)[0]:
        return None
    if fit.degenerate and anatomy.is_redundant(model, fit.fitted_problem.probe, point):
        return None
    if not (level := mixture.log_likelihood(model.unpack(point))) > to_beat:
        return None
    theirs, ours = (degeneracy.is_small(model, data.n_observations, p).sum() for p in (point, fit.point))
    return Rival(point, level, bool(theirs > ours))


def _beaten(fit: Fit, polish: Polish, rival: Rival) -> Check:
    if fit.degenerate:
        return Check("best_optimum", "fails", f"a sound maximum exists, at {rival.log_likelihood:.4f}")
    detail = f"another maximum is higher by {rival.log_likelihood - polish.log_likelihood:.3g}"
    if _alike(fit) and polish.gain < tolerances.CLOSE:
        finding = Finding("saddle", f"Two components are nearly the same, and {detail}. Start them further apart.")
    elif rival.rests_on_tiny:
        text = f"This is a local maximum: {detail}, but it rests on a component of very few rows."
        finding = Finding("local_optimum", f"{text} Compare the two fits and judge whether that group is real.")
    else:
        lead = "The arithmetic is right, but this" if polish.check.status == "holds" else "The nearest maximum"
        finding = Finding("local_optimum", f"{lead} is a local one: {detail}. Use the better fit, or more starts.")
    return Check("best_optimum", "fails", detail, (finding,))
