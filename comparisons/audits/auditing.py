"""The cross-check of a fit as given, with what is wrong, what it costs, and the repair."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from comparisons.audits.biases import systematic
from comparisons.audits.claims import with_claim
from comparisons.audits.given import Given, read_given
from comparisons.audits.predictive import misfit, predictive_check
from comparisons.audits.report import AuditReport, Offset
from comparisons.verdict import crosscheck, tolerances
from comparisons.verdict.crosscheck import Options
from comparisons.verdict.judgement import Judgement, judge
from em import degeneracy
from em.assessment import assess
from em.climbing import Settings, climb
from em.families.base import Family
from em.fitting import generator, solve
from em.inputs.parameters import flattened
from em.matching import match
from em.result import Finding, Fit
from em.starts import neutral_point
from em.step import step

_JUST_INSIDE = 1e-12


def audit(
    x: Any, fitted: Any, family: Family | None = None, *, fixed: Any = None, counts: Any = None,
    columns: Sequence[str] | None = None, digits: int | None = None, **options: Any,
) -> AuditReport:  # fmt: skip
    """Judge a result, never code. Bad input raises `em.InputError`.

    `fitted` is a scikit-learn GaussianMixture (or a Pipeline of scalers that ends in one), a mapping of parameters,
    or a JSON file of them. A mapping may also hold `log_likelihood`, `history`, `columns` and `covariance`.
    `digits` overrides the precision that the numbers show. The further options are those of `compare`.
    """
    given = read_given(x, fitted, family, fixed=fixed, counts=counts, columns=columns, digits=digits)
    return examine(given, Options(**options))


@crosscheck.one_blas_thread
def examine(given: Given, options: Options) -> AuditReport:
    fit = _as_fit(given)
    mixture = crosscheck.build(fit, options)
    judgement = judge(fit, mixture, options.generators()[0], options.progress, given.slack)
    findings, polish = _explained(judgement, given), judgement.polish
    likelihood = with_claim(judgement.checks[0], given, fit.log_likelihood, polish.log_likelihood - polish.gain)
    settled = replace(fit, converged=judgement.status("same_optimum") == "holds")
    judgement = replace(judgement, checks=(likelihood, *judgement.checks[1:]), fit=settled)
    findings = [*likelihood.findings, *findings]
    repaired, fields = crosscheck.conclude(judgement, _repaired(judgement, options), mixture, options, findings)
    predictive = (
        predictive_check(given.problem, fields["posterior"], generator(options.seed)) if options.posterior else []
    )
    fields["findings"] += (more := tuple(misfit(predictive)))
    fields["verdict"].causes.extend(finding.cause for finding in more)
    return AuditReport(
        **fields,
        fit=settled,
        repaired=repaired,
        offsets=_offsets(fit, repaired),
        predictive=predictive,
        notes=given.notes,
    )


def _as_fit(given: Given) -> Fit:
    problem, point = given.problem, given.point
    model, data = problem.model, problem.data
    if not np.isfinite(step(model, data, point[None]).log_likelihood[0]):  # a singular covariance, or a rounded 0
        point = model.normalise(point + _JUST_INSIDE * (neutral_point(model, problem.probe) - point))
    run = climb(model, data, point[None], Settings(max_iter=0))
    collapsed = degeneracy.COLLAPSED in (degeneracy.judge(model, data, point) or "")
    fit = assess(problem, replace(run, converged=np.ones(1, bool), collapsed=np.array([collapsed])))
    return replace(fit, history=given.history or fit.history)


def _explained(judgement: Judgement, given: Given) -> list[Finding]:
    """The findings, with a systematic fault named in place of an early stop, or beside it if it explains only part."""
    found, fit, gain = judgement.findings, judgement.fit, judgement.polish.gain
    if gain < tolerances.SAME_OPTIMUM or not (fault := systematic(fit.fitted_problem, fit.point, gain, given.ridge)):
        return found
    return [fault.finding, *(finding for finding in found if finding.cause != "stopped_early" or fault.partly)]


def _repaired(judgement: Judgement, options: Options) -> Fit:
    """The better maximum where that refutes the fit, else the nearest; failing a sound one, the search's best."""
    fit, rival = judgement.fit, judgement.rival
    target = rival.point if rival and (fit.degenerate or not rival.rests_on_tiny) else judgement.polish.point
    repaired = crosscheck.polished(fit, target, options.order_by) if rival or not fit.degenerate else fit
    return (
        solve(fit.fitted_problem, None, Settings(), generator(options.seed), options.order_by)
        if repaired.degenerate
        else repaired
    )


def _offsets(fit: Fit, repaired: Fit) -> list[Offset]:
    model, errors = fit.model, flattened(repaired.standard_errors)
    given = model.unpack(fit.point[match(model, fit.fitted_problem.probe, repaired.point, fit.point)])
    best, found = model.unpack(repaired.point), []
    for q in model.quantities:
        off = float((q.of(given) - q.of(best)) / q.of(errors))
        found.append(Offset(q.label, float(q.of(given)), float(q.of(best)), off if np.isfinite(off) else None))
    return found
