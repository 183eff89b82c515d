"""`best_optimum`: is there a higher maximum elsewhere?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import bayes
from bayes import optima
from comparisons.verdict import tolerances
from comparisons.verdict.checks import Check, failed_optimiser, has_alike_components
from comparisons.verdict.polish import Polish
from em import anatomy, degeneracy
from em.arrays import Array
from em.climbing import Settings, climb
from em.result import Finding, Fit


@dataclass(frozen=True)
class Rival:
    """A sound maximum that both likelihoods verify."""

    point: Array
    log_likelihood: float
    rests_on_tiny: bool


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
        return Check("best_optimum", "not checked", detail, (failed_optimiser(detail),)), None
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
    if has_alike_components(fit) and polish.gain < tolerances.CLOSE:
        finding = Finding("saddle", f"Two components are nearly the same, and {detail}. Start them further apart.")
    elif rival.rests_on_tiny:
        text = f"This is a local maximum: {detail}, but it rests on a component of very few rows."
        finding = Finding("local_optimum", f"{text} Compare the two fits and judge whether that group is real.")
    else:
        lead = "The arithmetic is right, but this" if polish.check.status == "holds" else "The nearest maximum"
        finding = Finding("local_optimum", f"{lead} is a local one: {detail}. Use the better fit, or more starts.")
    return Check("best_optimum", "fails", detail, (finding,))
