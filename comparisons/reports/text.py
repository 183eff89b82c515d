"""The terminal reports of fits, cross-checks and audits. Each leads with its verdict."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from comparisons.labels.account import describe
from comparisons.reports import odds, tables, user_models, wording
from comparisons.reports.numbers import number
from comparisons.terminal import blocks, labelled, paragraph, table
from comparisons.verdict.words import EmVerdict
from em import Array, Bootstrap, Finding, Fit, flattened
from em.phrases import option

if TYPE_CHECKING:
    from comparisons.audits.report import AuditReport
    from comparisons.user_models.report import ModelReport
    from comparisons.verdict.posterior.estimates import Posterior
    from comparisons.verdict.posterior.table import Row
    from comparisons.verdict.report import Outcome, Report

_MOST_ROWS = 12  # of a report's tables together, so that it fits a screen
_FEWEST_DIGITS = 6
_MOST_DIGITS = 15
_ERROR_DIGITS = 3


def findings_text(findings: Iterable[Finding]) -> str:
    return "\n".join(paragraph(f"{finding.cause}: {finding.message}", "- ") for finding in findings)


def fit_text(fit: Fit, bootstrap: Bootstrap | None = None) -> str:
    resampled = f"Of {bootstrap.n_replicates} resamples, {bootstrap.failed} had no sound fit." if bootstrap else None
    sections = {
        "Data": wording.data_sentence(fit),
        "Search": wording.search_sentence(fit),
        "Rival": wording.near_optimum_sentence(fit),
        "Errors": wording.joined(wording.errors_sentence(fit), resampled),
        "Scores": f"BIC {fit.bic:.2f}, AIC {fit.aic:.2f} (lower is better).",
    }
    if fit.model.prior:
        sections["Priors"] = wording.settings_sentence(fit.model.prior.settings)
    return blocks(
        paragraph(wording.model_sentence(fit), f"{_state(fit)}: "),
        findings_text(fit.findings),
        _fit_table(fit, bootstrap),
        _odds_ratios(fit),
        labelled(sections),
    )


def _state(fit: Fit) -> str:
    if fit.degenerate:
        return "Degenerate"
    return "Converged" if fit.converged else "Not converged"


def _fit_table(fit: Fit, bootstrap: Bootstrap | None) -> str:
    estimates = fit.model.unpack(fit.point)
    errors = flattened(fit.uncertainty.observed)
    columns = {"standard error": errors, "sandwich": flattened(fit.uncertainty.sandwich)}
    if fit.usage.design_effect:
        columns = {"sandwich error": errors}
    if bootstrap:
        columns["bootstrap"] = flattened(bootstrap.standard_errors)
        columns["2.5%"] = flattened(bootstrap.lower)
        columns["97.5%"] = flattened(bootstrap.upper)
    rows = []
    for quantity in fit.model.quantities:
        estimate = quantity.of(estimates)
        digits = _digits(estimate, quantity.of(errors))
        others = [number(float(quantity.of(column))) for column in columns.values()]
        rows.append([quantity.label, fit.model.limit_at(fit.point, quantity) or f"{estimate:.{digits}g}", *others])
    return table(["", "estimate", *columns], rows)


def _odds_ratios(fit: Fit, posterior: "Posterior | None" = None) -> str | None:
    return table(*odds.odds_ratios(fit, posterior)) if odds.has_odds_ratios(fit) else None


def _digits(value: Array, error: Array) -> int:
    """More than usual where the error is tiny beside the value."""
    if not (error > 0 and value):
        return _FEWEST_DIGITS
    return int(np.clip(np.log10(abs(value) / error) + _ERROR_DIGITS, _FEWEST_DIGITS, _MOST_DIGITS))


def report_text(report: "Report") -> str:
    return blocks(
        _verdicts(report),
        findings_text(report.findings),
        _estimates(report, "EM", _MOST_ROWS),
        _odds_ratios(report.fit, report.posterior),
        _checks(report),
        labelled(_sections(report)),
    )


def audit_text(report: "AuditReport") -> str:
    return _audit_text(report, _sections(report), wording.SCOPE)


def model_audit_text(report: "ModelReport") -> str:
    better, account = report.better, report.label_switching
    sections = {
        "Better": wording.values_sentence(report.quantities, better.parameters, better.log_likelihood)
        if better
        else None,
        "Other": wording.other_solution_sentence(report.quantities, report),
        "Draws": wording.sampler_sentence(report),
        "Labels": " ".join(describe(account)) if account else None,
        "Model": user_models.model_sentence(report),
        "Data": user_models.data_sentence(report),
        "Priors": wording.priors_sentence(report),
    }
    return _audit_text(report, sections, user_models.SCOPE)


def _audit_text(report: "AuditReport | ModelReport", sections: dict[str, str | None], scope: str) -> str:
    if report.verdict.em == EmVerdict.CONFIRMED:
        shown = [_estimates(report, "repaired", _MOST_ROWS)]
    else:
        sizes = [abs(offset.standard_errors or 0) for offset in report.offsets]
        shown = [
            _most_telling(tables.offsets(report), sizes, _MOST_ROWS // 2),
            _estimates(report, "repaired", _MOST_ROWS // 2),
        ]
    sections = sections | {
        "Scope": f"{wording.AUDIT_SCOPE} {scope}",
        "Given": " ".join(report.notes),
        "Suits": _predictive_sentence(report),
    }
    return blocks(_verdicts(report), findings_text(report.findings), *shown, _checks(report), labelled(sections))


def em_verdict(report: "Report | ModelReport") -> str:
    """The lines with which a report starts."""
    return paragraph(wording.em_sentence(report), f"EM result {report.verdict.em.upper()}: ") + "\n"


def _verdicts(report: "Report | ModelReport") -> str:
    posterior = paragraph(wording.posterior_sentence(report), f"Posterior {report.verdict.posterior.upper()}: ")
    return em_verdict(report) + posterior


def _estimates(report: "Outcome", estimator: str, most: int) -> str:
    return _most_telling(tables.estimates(report.table, estimator), list(map(_interest, report.table)), most)


def _interest(row: "Row") -> float:
    """The gap, or without a posterior the prior's pull, in standard errors. A row that is compared starts one ahead."""
    gap = abs(row.gap or (row.prior_pull or 0) / (row.standard_error or np.inf))
    return gap if row.left_out else gap + 1


def _most_telling(grid: tables.Grid, interest: list[float], most: int) -> str:
    """The table, cut to the rows of most interest."""
    kept = sorted(np.argsort(-np.array(interest), kind="stable")[:most])
    text = table(grid.header, [grid.rows[i] for i in kept])
    if cut := len(grid.rows) - len(kept):
        text += f"\n{cut} more rows, with smaller gaps, are in {option('to_dict')} and {option('to_html')}."
    return text


def _checks(report: "Outcome") -> str:
    return "\n".join(paragraph(f"{check.status}: {check.detail}", f"{check.name:17}") for check in report.checks)


def _sections(report: "Report") -> dict[str, str | None]:
    fit = report.fit
    better = report.better
    account = report.label_switching
    return {
        "Better": wording.values_sentence(fit.model.quantities, better.parameters, better.log_likelihood)
        if better
        else None,
        "Search": wording.rejected_sentence(fit),
        "Rival": wording.near_optimum_sentence(fit),
        "Advice": wording.simpler_sentence(report),
        "Other": wording.other_solution_sentence(fit.model.quantities, report),
        "Draws": wording.sampler_sentence(report),
        "Labels": " ".join(describe(account)) if account and fit.model.k > 1 else None,
        "Model": wording.model_sentence(fit),
        "Data": wording.data_sentence(fit),
        "Priors": wording.priors_sentence(report),
        "Errors": wording.errors_sentence(report.compared_fit) if report.compared_fit.uncertainty.disagreeing else None,
        "Scope": wording.SCOPE,
    }


def _predictive_sentence(report: "AuditReport | ModelReport") -> str | None:
    if not report.predictive:
        return None
    least = min(report.predictive, key=lambda check: check.p_value)
    return f"Of {len(report.predictive)} predictive checks the least p is {least.p_value:.3f} ({least.label})."
