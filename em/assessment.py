"""What kind of answer a run gave: its findings, and whether standard errors mean anything there."""

from functools import partial

import numpy as np

from em import anatomy, degeneracy, uncertainty
from em.arrays import Array
from em.climbing import Climb
from em.phrases import counted, some_of
from em.problem import Problem
from em.result import Finding, Fit, Optimum

_NO_ERRORS = {
    "degenerate": "the fit is degenerate",
    "not_identifiable": "the model is not identifiable",
    "redundant": "a component is redundant",
}


def assess(
    problem: Problem, run: Climb, better: Climb | None = None, optima: tuple[Optimum, ...] = (), n_starts: int = 1
) -> Fit:
    """The fit where a run ended. `better` is a higher point that plain EM could not reach from there."""
    model, point = problem.model, run.points[0]
    boundary = anatomy.on_boundary(model, problem.data, point)
    findings = (*_of_run(problem, run, better, optima), *_of_model(problem, boundary))
    causes = [finding.cause for finding in findings]
    errors = partial(uncertainty.estimate, model, problem.data, point, boundary)
    if why := next((why for cause, why in _NO_ERRORS.items() if cause in causes), None):
        errors = partial(uncertainty.absent, model, why)
    converged = bool(run.converged[0]) and not better
    return Fit(
        model, point, run.history[-1], run.history, converged, "not_identifiable" not in causes, boundary, findings,
        problem.usage, errors, run.n_passes, optima, n_starts, run.path, problem,
    )  # fmt: skip


def reordered(fit: Fit, order: Array) -> Fit:
    """The same fit with its components in another order."""
    converged, collapsed, path = np.array([fit.converged]), np.array([fit.degenerate]), [p[order] for p in fit.path]
    run = Climb(
        fit.point[None, order], np.array([fit.log_likelihood]), converged, collapsed, path, fit.history, fit.n_passes
    )
    return assess(fit.fitted_problem, run, optima=fit.optima, n_starts=fit.n_starts)


def _of_run(problem: Problem, run: Climb, better: Climb | None, optima: tuple[Optimum, ...]) -> list[Finding]:
    whose, advice = "Every fit found" if optima else "The fit", "Try a smaller K or a tied covariance."
    degenerate = degeneracy.reasons(problem.model, problem.data, run.points, run.collapsed)[0]
    redundant = anatomy.is_redundant(problem.model, problem.probe, run.points[0])
    if redundant and not degenerate and (degenerate := next((o.degenerate for o in optima if o.degenerate), None)):
        whose = "Every fit found that uses all the components"
    if degenerate:
        return [Finding("degenerate", f"{whose} is degenerate: {degenerate}. {advice}")]
    if better:
        text = (
            f"Plain EM stopped {better.history[-1] - run.history[-1]:.3g} short of a maximum: equal components never "
        )
        return [Finding("saddle", f"{text}separate, and a 0 or 1 never moves. Start from different, interior values.")]
    findings = []
    if not run.converged[0]:
        text = f"EM reached its limit of {counted(len(run.history) - 1, 'iteration')} before it converged."
        findings.append(Finding("stopped_early", f"{text} Raise --max-iter."))
    if redundant:
        text = "A component is empty or equal to another, and under EM equal components never separate."
        findings.append(Finding("redundant", f"{text} A smaller K fits as well."))
    return findings


def _of_model(problem: Problem, boundary: Array) -> list[Finding]:
    model, findings = problem.model, []
    if why := model.family.why_unidentified(model.k, model.n_parameters, model.fixed, problem.probe):
        text = "The data cannot determine the parameters: a whole ridge of values fits equally well, and the start "
        findings.append(Finding("not_identifiable", f"{text}decides which of them EM returns. {why}"))
    flags = model.unpack(boundary)
    if edge := [q.label for q in model.quantities if q.of(flags)]:
        text = f"On a boundary: {some_of(edge)}. A standard error means nothing there; use the posterior interval."
        findings.append(Finding("boundary", text))
    return findings
