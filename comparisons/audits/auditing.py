"""The cross-check of a fit as given, with what is wrong, what it costs, and the repair."""

from dataclasses import replace

import numpy as np

from comparisons.audits import float32
from comparisons.audits.biases import Fault, systematic
from comparisons.audits.given import Given
from comparisons.audits.last_step import with_claim
from comparisons.audits.predictive import misfit, predictive_check
from comparisons.audits.report import AuditReport, Offset
from comparisons.verdict import tolerances
from comparisons.verdict.checks.evidence import Evidence
from comparisons.verdict.crosscheck import Comparison, CrossCheck, Options, one_blas_thread, refitted
from comparisons.verdict.judgement import Judgement
from comparisons.verdict.words import Status
from em import Cause, Finding, Fit, InputError, Settings, fit_at, flattened, generator, solve

JUST_INSIDE = 1e-12  # the share of the way to a broad fit that gives every row some likelihood


@one_blas_thread
@np.errstate(under="ignore")
def examine(given: Given, options: Options) -> AuditReport:
    """The checks judge the fit as given. The posterior is set beside its repair."""
    fit = _as_fit(given)
    crosscheck = CrossCheck.of(given.problem, options)
    judgement, bayesian = crosscheck.judge(fit, half_units=given.half_units, float32_noise=given.history_noise)
    likelihood_check = with_claim(judgement.same_likelihood, given, fit.log_likelihood, judgement.shortfall)
    findings = [*likelihood_check.findings, *explained(judgement, _systematic_fault(judgement, given))]
    as_given = replace(fit, converged=judgement.same_optimum.status == Status.HOLDS)

    def report(comparison: Comparison) -> AuditReport:
        predictive = []
        if comparison.posterior:
            predictive = predictive_check(given.problem, comparison.posterior, generator(options.seed))
        all_findings = [*findings, *comparison.agreement.findings, *misfit(predictive)]
        plain = crosscheck.report(replace(judgement, same_likelihood=likelihood_check), comparison, all_findings)
        return AuditReport(
            **vars(replace(plain, fit=as_given)),
            repaired=comparison.fit,
            offsets=_offsets(fit, comparison.fit),
            predictive=predictive,
            notes=given.notes,
        )

    repaired = _repaired(judgement, options)
    return crosscheck.compare(repaired, judgement, bayesian, report, at_maximum=True)


def _as_fit(given: Given) -> Fit:
    problem, point = given.problem, given.point
    if not np.isfinite(problem.log_likelihood(point)):  # a singular covariance, or a rounded 0
        point = problem.model.normalise(point + JUST_INSIDE * (problem.neutral - point))
        if not np.isfinite(problem.log_likelihood(point)):
            raise InputError("under the fit's parameters some rows are impossible; check that the data is the same")
    fit = fit_at(problem, point)
    return replace(fit, history=given.log_likelihoods or fit.history)


def explained(evidence: Evidence, fault: Fault | None) -> list[Finding]:
    """The findings, with a systematic fault named in place of an early stop, or beside it if it explains only part."""
    if fault is None:
        return evidence.findings
    others = [finding for finding in evidence.findings if fault.partly or finding.cause != Cause.STOPPED_EARLY]
    return [fault.finding, *others]


def needs_explaining(evidence: Evidence, forgiven: float) -> bool:
    """Whether the fit is further below its maximum than rounding explains."""
    if evidence.same_likelihood.status == Status.FAILS:  # the gain is then that of another likelihood
        return False
    too_few_digits = any(finding.cause == Cause.TOO_FEW_DIGITS for finding in evidence.findings)
    return not too_few_digits and evidence.nearest.gain - forgiven >= tolerances.SAME_OPTIMUM


def _systematic_fault(judgement: Judgement, given: Given) -> Fault | None:
    """What keeps the fit below its maximum, if its pattern shows. The patterns are those of maximum likelihood."""
    problem, point, shortfall = given.problem, judgement.fit.point, judgement.shortfall
    if problem.model.prior or not needs_explaining(judgement, shortfall.forgiven):
        return None
    fault = systematic(problem, point, shortfall.gain, given.ridge)
    unnamed = fault is None or fault.finding.cause == Cause.WRONG_STEP
    if given.in_float32 and unnamed and (finding := float32.as_cause(problem, point, shortfall.gain)):
        return Fault(finding, partly=fault is None)
    return fault


def _repaired(judgement: Judgement, options: Options) -> Fit:
    """The better maximum where that refutes the fit, else the nearest; failing a sound one, the search's best."""
    fit, better = judgement.fit, judgement.others.better
    if better and (fit.degenerate or not better.rests_on_few_rows):
        repaired = refitted(fit, better.parameters, options.order_by)
    elif fit.degenerate:
        repaired = fit
    else:
        repaired = refitted(fit, judgement.nearest.parameters, options.order_by)
    if repaired.degenerate:
        return solve(fit.fitted_problem, None, Settings(), generator(options.seed), options.order_by)
    return repaired


def _offsets(fit: Fit, repaired: Fit) -> list[Offset]:
    model = fit.model
    given = model.unpack(fit.point[fit.fitted_problem.match(repaired.point, fit.point)])
    best, errors = model.unpack(repaired.point), flattened(repaired.standard_errors)
    return [Offset.of(quantity, given, best, errors) for quantity in model.quantities]
