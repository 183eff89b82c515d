"""What kind of answer a run gave: its findings, and whether standard errors mean anything there."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from em.arrays import Array
from em.engine.loop import Climb, Settings, climb
from em.findings import Cause, Finding
from em.inference import anatomy, collapses, degeneracy, uncertainty
from em.phrases import counted, some_of
from em.problem import Problem
from em.result import Fit
from em.search.stages import Search

_NO_ERRORS = {
    "degenerate": "the fit is degenerate",
    "not_identifiable": "the model is not identifiable",
    "redundant": "a component is redundant",
}
_CAUSES_OF_MODEL = ("not_identifiable", "rating_scale", "boundary")


def assess(problem: Problem, run: Climb, better: Climb | None = None, search: Search | None = None) -> Fit:
    """The fit where a run ended. `better` is a higher point that plain EM could not reach from there."""
    of_run = _of_run(problem, run, better, search)
    converged = bool(run.converged[0]) and not better and not (search and search.nested)
    return _fit(problem, run, converged, of_run)


def fit_at(problem: Problem, point: Array) -> Fit:
    """A point from anywhere as a fit, with no step taken. Whether it has converged is not asked."""
    run = climb(problem.model, problem.data, point[None], Settings(max_iter=0))
    return assess(problem, replace(run, converged=np.ones(1, bool), collapsed=np.array([problem.has_collapsed(point)])))


def reordered(fit: Fit, order: Array) -> Fit:
    """The same fit with its components in another order."""
    run = Climb(
        points=fit.point[None, order],
        log_likelihood=np.array([fit.log_likelihood]),
        converged=np.array([fit.converged]),
        collapsed=np.array([fit.degenerate]),
        path=[point[order] for point in fit.path],
        history=fit.history,
        n_passes=fit.n_passes,
    )
    of_run = [finding for finding in fit.findings if finding.cause not in _CAUSES_OF_MODEL]
    return replace(_fit(fit.fitted_problem, run, fit.converged, of_run), optima=fit.optima, n_starts=fit.n_starts)


def _fit(problem: Problem, run: Climb, converged: bool, of_run: list[Finding]) -> Fit:
    model, point = problem.model, run.points[0]
    boundary = anatomy.on_boundary(model, problem.data, point)
    findings = (*of_run, *_of_model(problem, boundary))
    causes = [finding.cause for finding in findings]
    errors = partial(uncertainty.estimate, model, problem.data, point, boundary)
    if why := next((why for cause, why in _NO_ERRORS.items() if cause in causes), None):
        errors = partial(uncertainty.absent, model, why)
    return Fit(
        model=model,
        point=point,
        log_likelihood=run.history[-1],
        history=run.history,
        converged=converged,
        identifiable="not_identifiable" not in causes,
        boundary=boundary,
        findings=findings,
        usage=problem.usage,
        estimate_errors=errors,
        n_passes=run.n_passes,
        path=run.path,
        problem=problem,
    )


def _of_run(problem: Problem, run: Climb, better: Climb | None, search: Search | None) -> list[Finding]:
    redundant = anatomy.is_redundant(problem.model, problem.sample, run.points[0])
    if degenerate := _degenerate(problem, run, search, redundant):
        return [degenerate]
    if better:
        shortfall = better.history[-1] - run.history[-1]
        text = f"Plain EM stopped {shortfall:.3g} short of a maximum: equal components never separate, and a 0 or 1 "
        return [Finding(Cause.SADDLE, f"{text}never moves. Start from different, interior values.")]
    findings = []
    if not run.converged[0]:
        text = f"EM reached its limit of {counted(len(run.history) - 1, 'iteration')} before it converged."
        findings.append(Finding(Cause.STOPPED_EARLY, f"{text} Raise --max-iter."))
    if redundant:
        text = "A component is empty or equal to another, and under EM equal components never separate."
        findings.append(Finding(Cause.REDUNDANT, f"{text} A smaller K fits as well."))
    return findings


def _degenerate(problem: Problem, run: Climb, search: Search | None, redundant: bool) -> Finding | None:
    """The fit itself is degenerate, or it is only a nested model's maximum, since every higher one is."""
    point = run.points[0]
    reason = degeneracy.reasons(problem.model, problem.data, run.points, run.collapsed)[0]
    whose = "Every fit found" if search else "The fit"
    if search and (search.nested or (redundant and not reason)):
        level = run.history[-1]
        higher = [(c.point, c.degenerate) for c in search.candidates if c.degenerate and c.log_likelihood > level]
        if not higher:
            return None
        kinds = Counter(why.kind for _, why in higher)
        point, reason = max(higher, key=lambda pair: kinds[pair[1].kind])  # the highest of the commonest kind
        whose = "Every fit found that uses all the components"
        if search.nested:
            whose = f"The values shown are the maximum for {search.nested.family.title}. Every higher fit found"
    if not reason:
        return None
    return Finding(
        Cause.DEGENERATE, f"{whose} is degenerate: {reason}. {collapses.explanation(problem, point, reason)}"
    )


def _of_model(problem: Problem, boundary: Array) -> list[Finding]:
    model, findings = problem.model, []
    if why := model.family.why_unidentified(model.k, model.n_parameters, model.fixed, problem.sample):
        text = "The data cannot determine the parameters: a whole ridge of values fits equally well, and the start "
        findings.append(Finding(Cause.NOT_IDENTIFIABLE, f"{text}decides which of them EM returns. {why}"))
    if why := model.family.why_unsuited(problem.sample):
        findings.append(Finding(Cause.RATING_SCALE, why))
    flags = model.unpack(boundary)
    if edge := [q.label for q in model.quantities if q.of(flags)]:
        text = f"On a boundary: {some_of(edge)}. A standard error means nothing there; use the posterior interval."
        findings.append(Finding(Cause.BOUNDARY, text))
    return findings
