"""The cross-check of a fit as given, with what is wrong, what it costs, and the repair."""

from dataclasses import replace

import numpy as np

from comparisons.audits import float32
from comparisons.audits.biases import Fault, systematic
from comparisons.audits.claims import with_claim
from comparisons.audits.given import Given
from comparisons.audits.predictive import misfit, predictive_check
from comparisons.audits.report import AuditReport, Offset
from comparisons.verdict import checks, crosscheck, tolerances
from comparisons.verdict.crosscheck import Options
from comparisons.verdict.judgement import Judgement, judge
from comparisons.verdict.words import CheckName, Status
from em import Cause, Finding, Fit, InputError, Settings, fit_at, flattened, generator, solve

_JUST_INSIDE = 1e-12  # the share of the way to a broad fit that gives every row some likelihood


@crosscheck.one_blas_thread
@np.errstate(under="ignore")
def examine(given: Given, options: Options) -> AuditReport:
    fit = _as_fit(given)
    mixture = crosscheck.build(fit, options)
    judgement = _with_history(judge(fit, mixture, options.generators()[0], options.progress, given.half_units), given)
    likelihood = with_claim(judgement.checks[0], given, fit.log_likelihood, judgement.polish)
    findings = [*likelihood.findings, *_explained(judgement, given)]
    fit = replace(fit, converged=judgement.status(CheckName.SAME_OPTIMUM) == Status.HOLDS)
    judgement = replace(judgement, checks=(likelihood, *judgement.checks[1:]), fit=fit)
    repaired, fields = crosscheck.conclude(judgement, _repaired(judgement, options), mixture, options, findings)
    predictive = []
    if options.posterior:
        predictive = predictive_check(given.problem, fields["posterior"], generator(options.seed))
    for finding in misfit(predictive):
        fields["findings"] += (finding,)
        fields["verdict"].causes.append(Cause.MISFIT)
    return AuditReport(
        **fields,
        fit=fit,
        repaired=repaired,
        offsets=_offsets(fit, repaired),
        predictive=predictive,
        notes=given.notes,
    )


def _as_fit(given: Given) -> Fit:
    problem, point = given.problem, given.point
    if not np.isfinite(problem.log_likelihood(point)):  # a singular covariance, or a rounded 0
        point = problem.model.normalise(point + _JUST_INSIDE * (problem.neutral - point))
    if not np.isfinite(problem.log_likelihood(point)):
        raise InputError("under the fit's parameters some rows are impossible; check that the data is the same")
    fit = fit_at(problem, point)
    return replace(fit, history=given.log_likelihoods or fit.history)


def _with_history(judgement: Judgement, given: Given) -> Judgement:
    """The judgement, with the history judged at the precision that it was computed in."""
    monotone = checks.monotone(given.problem, judgement.fit.history, given.history_noise)
    return replace(judgement, checks=tuple(monotone if c.name == monotone.name else c for c in judgement.checks))


def _explained(judgement: Judgement, given: Given) -> list[Finding]:
    """The findings, with a systematic fault named in place of an early stop, or beside it if it explains only part."""
    found, fit, polish = judgement.findings, judgement.fit, judgement.polish
    rounded = any(finding.cause == Cause.TOO_FEW_DIGITS for finding in found)
    if rounded or polish.gain - polish.forgiven < tolerances.SAME_OPTIMUM:
        return found
    fault = systematic(fit.fitted_problem, fit.point, polish.gain, given.ridge)
    unnamed = fault is None or fault.finding.cause == Cause.WRONG_STEP
    if given.in_float32 and unnamed and (finding := float32.as_cause(fit.fitted_problem, fit.point, polish.gain)):
        fault = Fault(finding, partly=fault is None)
    if fault is None:
        return found
    return [fault.finding, *(finding for finding in found if finding.cause != Cause.STOPPED_EARLY or fault.partly)]


def _repaired(judgement: Judgement, options: Options) -> Fit:
    """The better maximum where that refutes the fit, else the nearest; failing a sound one, the search's best."""
    fit, rival = judgement.fit, judgement.rival
    if rival and (fit.degenerate or not rival.rests_on_tiny):
        repaired = crosscheck.polished(fit, rival.point, options.order_by)
    elif fit.degenerate:
        repaired = fit
    else:
        repaired = crosscheck.polished(fit, judgement.polish.point, options.order_by)
    if repaired.degenerate:
        return solve(fit.fitted_problem, None, Settings(), generator(options.seed), options.order_by)
    return repaired


def _offsets(fit: Fit, repaired: Fit) -> list[Offset]:
    model, errors = fit.model, flattened(repaired.standard_errors)
    given = model.unpack(fit.point[fit.fitted_problem.match(repaired.point, fit.point)])
    best, found = model.unpack(repaired.point), []
    for q in model.quantities:
        off = float((q.of(given) - q.of(best)) / q.of(errors))
        found.append(Offset(q.label, float(q.of(given)), float(q.of(best)), off if np.isfinite(off) else None))
    return found
