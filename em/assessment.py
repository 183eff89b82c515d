"""What kind of answer a run gave: its findings, and whether standard errors mean anything there."""

from collections import Counter
from dataclasses import replace
from functools import partial

from em.arrays import Array
from em.engine.loop import Run, Settings
from em.findings import Cause, Finding
from em.inference import boundaries, identification, redundancy, uncertainty
from em.model.mixture import Model, Quantity
from em.model.ordering import ordering
from em.phrases import counted, option, some_of
from em.problem import Problem
from em.result import Fit, Optimum
from em.search.ends import RunEnd
from em.search.stages import MOST_OPTIMA, Search

_WHY_NO_ERRORS = {
    Cause.DEGENERATE: "the fit is degenerate",
    Cause.NOT_IDENTIFIABLE: "the model is not identifiable",
    Cause.REDUNDANT: "a component is redundant",
}
_SEPARATION = (
    " A coefficient is there if the predictors separate the outcomes or the components, so that its best value is "
    "infinite, or if its component has no rows that bear on it."
)
_CAUSES_OF_MODEL = (Cause.NOT_IDENTIFIABLE, Cause.WEAKLY_IDENTIFIED, Cause.RATING_SCALE, Cause.BOUNDARY)


def assess(problem: Problem, run: Run, higher: Run | None = None, search: Search | None = None) -> Fit:
    """The fit where a run ended. `higher` ends on a point that plain EM could not reach from there."""
    converged = run.converged and not higher and not (search and search.nested)
    return _fit(problem, replace(run, converged=converged), _of_run(problem, run, higher, search))


def fit_at(problem: Problem, point: Array) -> Fit:
    """A point from anywhere as a fit, with no step taken. Whether it has converged is not asked."""
    point = problem.with_mean_weights(point)
    run = problem.climb(point, Settings(max_iter=0))
    return assess(problem, replace(run, converged=True, collapsed=problem.has_collapsed(point)))


def reordered(fit: Fit, order: Array) -> Fit:
    """The same fit with its components in another order."""
    run = Run(fit.path, fit.history, fit.converged, fit.degenerate, fit.n_passes).permuted(order)
    of_run = [finding for finding in fit.findings if finding.cause not in _CAUSES_OF_MODEL]
    fit_in_order = _fit(fit.fitted_problem, run, of_run)
    return replace(fit_in_order, log_likelihood=fit.log_likelihood, optima=fit.optima, n_starts=fit.n_starts)


def _fit(problem: Problem, run: Run, of_run: list[Finding]) -> Fit:
    model, run = problem.model, replace(run, path=[*run.path[:-1], problem.with_mean_weights(run.point)])
    boundary = boundaries.on_boundary(model, problem.data, run.point)
    findings = (*of_run, *_of_model(problem, run.point, boundary))
    causes = [finding.cause for finding in findings]
    errors = partial(uncertainty.estimate, model, problem.data, run.point, boundary)
    if why := next((why for cause, why in _WHY_NO_ERRORS.items() if cause in causes), None):
        errors = partial(uncertainty.absent, model, why)
    return Fit(
        model=model,
        point=run.point,
        log_likelihood=_log_likelihood(problem, run.point, run.objective),
        history=run.history,
        converged=run.converged,
        identifiable=Cause.NOT_IDENTIFIABLE not in causes,
        boundary=boundary,
        findings=findings,
        usage=problem.usage,
        estimate_errors=errors,
        n_passes=run.n_passes,
        path=run.path,
        problem=problem,
    )


def _log_likelihood(problem: Problem, point: Array, objective: float) -> float:
    return float(problem.log_likelihood(point)) if problem.model.prior else objective


def _of_run(problem: Problem, run: Run, higher: Run | None, search: Search | None) -> list[Finding]:
    redundant = problem.is_redundant(run.point)
    if degenerate := _degenerate(problem, run, search, redundant):
        return [degenerate]
    if higher:
        message = (
            f"Plain EM stopped {higher.objective - run.objective:.3g} short of a maximum: equal components never "
            "separate, and a 0 or 1 never moves. Start from different, interior values."
        )
        return [Finding(Cause.SADDLE, message)]
    findings = []
    if not run.converged:
        text = f"EM reached its limit of {counted(len(run.history) - 1, 'iteration')} before it converged."
        findings.append(Finding(Cause.STOPPED_EARLY, f"{text} Raise {option('max_iter')}."))
    if redundant:
        findings.append(Finding(Cause.REDUNDANT, redundancy.REDUNDANT))
    return findings


def _degenerate(problem: Problem, run: Run, search: Search | None, redundant: bool) -> Finding | None:
    """The fit itself is degenerate, or it is only a nested model's maximum, since every higher one is."""
    point, reason = run.point, problem.degeneracy(run.point, collapsed=run.collapsed)
    whose = "Every fit found" if search else "The fit"
    if search and (search.nested or (redundant and not reason)):
        if not (example := _typical_degenerate_end(search.ends, above=run.objective)):
            return None
        point, reason = example.point, example.degenerate
        whose = "Every fit found that uses all the components"
        if search.nested:
            whose = f"The values shown are the maximum for {search.nested.family.title}. Every higher fit found"
    if not reason:
        return None
    return Finding(Cause.DEGENERATE, f"{whose} is degenerate: {reason}. {problem.explanation(point, reason)}")


def _typical_degenerate_end(ranked: list[RunEnd], above: float) -> RunEnd | None:
    """The highest of the commonest kind."""
    higher = [(end, end.degenerate.kind) for end in ranked if end.degenerate and end.objective > above]
    tally = Counter(kind for _, kind in higher)
    return next((end for end, kind in higher if tally[kind] == max(tally.values())), None)


def _of_model(problem: Problem, point: Array, boundary: Array) -> list[Finding]:
    model = problem.model
    findings = [doubt] if (doubt := identification.doubt_of_identification(model, problem.sample)) else []
    if why := model.family.why_unsuited(problem.sample):
        findings.append(Finding(Cause.RATING_SCALE, why))
    flags = model.unpack(boundary)
    if labels := [_at_boundary(model, point, quantity) for quantity in model.quantities if quantity.of(flags)]:
        text = f"On a boundary: {some_of(labels)}. A standard error means nothing there; use the posterior interval."
        if any(flags[own.name].any() for own in model.coefficients):
            text += _SEPARATION
        findings.append(Finding(Cause.BOUNDARY, text))
    return findings


def _at_boundary(model: Model, point: Array, quantity: Quantity) -> str:
    limit = model.limit_at(point, quantity)
    return f"{quantity.label} (infinite: that component is {limit})" if limit else quantity.label


def listed_optima(problem: Problem, search: Search, order_by: str | None) -> tuple[Optimum, ...]:
    """The maxima that runs converged to, then the higher points that were rejected."""
    model, best = problem.model, search.ends[0]

    def listed(end: RunEnd, why_rejected: str | None) -> Optimum:
        parameters = model.written(end.point[ordering(model, end.point, order_by)])
        return Optimum(_log_likelihood(problem, end.point, end.objective), parameters, end.hits, why_rejected)

    def is_maximum(end: RunEnd) -> bool:
        if end.degenerate or not end.converged:
            return False
        if end is best:
            return True
        return redundancy.least_difference(redundancy.held_at(model, problem.sample, end.point)) >= redundancy.ALIKE

    optima = [listed(end, None) for end in search.ends[:MOST_OPTIMA] if is_maximum(end)]
    rejected = [end for end in search.ends if end.degenerate and end.objective >= search.best.objective]
    for end in rejected[:MOST_OPTIMA]:
        why = str(end.degenerate)
        explained_by_a_finding = search.nested or best.degenerate
        if end is rejected[0] and end.degenerate and not explained_by_a_finding:
            cause = problem.cause_in_the_data(end.point, end.degenerate)
            why = f"{why}. {cause.removesuffix('.')}" if cause else why
        optima.append(listed(end, why))
    return tuple(optima)
