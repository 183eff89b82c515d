"""The terminal reports. Each leads with its verdict."""

from typing import TYPE_CHECKING, Any

import numpy as np

from comparisons.reports import wording
from comparisons.terminal import paragraph, table
from em.model.written import flattened
from em.resampling import Bootstrap
from em.result import Fit

if TYPE_CHECKING:
    from comparisons.audits.report import AuditReport
    from comparisons.selection.criteria import Selection
    from comparisons.verdict.report import Report

_MOST_ROWS = 12
_MOST_ROWS_WITH_RESPONSIBILITIES = 12


def labelled(**sections: str | None) -> str:
    return "\n".join(paragraph(text, f"{name.capitalize():8}") for name, text in sections.items() if text)


def blocks(*parts: str | None) -> str:
    return "\n\n".join(filter(None, parts))


def findings_text(findings: Any) -> str:
    return "\n".join(paragraph(f"{finding.cause}: {finding.message}", "- ") for finding in findings)


def fit_text(fit: Fit, bootstrap: Bootstrap | None = None) -> str:
    state = "Degenerate" if fit.degenerate else "Converged" if fit.converged else "Not converged"
    parameters, errors = fit.model.unpack(fit.point), fit.uncertainty
    columns = {"standard error": errors.observed, "sandwich": errors.sandwich}
    if bootstrap:
        columns |= {"bootstrap": bootstrap.standard_errors, "2.5%": bootstrap.lower, "97.5%": bootstrap.upper}
    flat = [flattened(values) for values in columns.values()]
    rows = [
        [
            q.label,
            f"{q.of(parameters):.{_digits(q.of(parameters), q.of(flat[0]))}g}",
            *(wording.number(float(q.of(f))) for f in flat),
        ]
        for q in fit.model.quantities
    ]
    resampled = f"Of {bootstrap.n_replicates} resamples, {bootstrap.failed} had no sound fit." if bootstrap else None
    return blocks(
        paragraph(wording.model_sentence(fit), f"{state}: "),
        findings_text(fit.findings),
        table(["", "estimate", *columns], rows),
        labelled(
            data=wording.data_sentence(fit),
            search=wording.search_sentence(fit),
            rival=wording.rival_sentence(fit),
            errors=" ".join(filter(None, [wording.errors_sentence(fit), resampled])),
            scores=f"BIC {fit.bic:.2f}, AIC {fit.aic:.2f} (lower is better).",
        ),
    )


def _digits(value: np.ndarray, error: np.ndarray) -> int:
    """Six, or more where the error is tiny beside the value."""
    return int(np.clip(np.log10(abs(value) / error) + 3, 6, 15)) if error > 0 and value else 6


def steps_text(fit: Fit) -> str:
    """EM iteration by iteration. For small data, each E-step's responsibilities too."""
    from em.rowwise import by_row

    model, rows = fit.model, fit.fitted_problem.given_rows
    quantities, path = model.quantities[:_MOST_ROWS], [model.unpack(point) for point in fit.path]
    lines = [
        [str(i or "start"), f"{level:.6f}", *(f"{q.of(parameters):.6g}" for q in quantities)]
        for i, (level, parameters) in enumerate(zip(fit.history, path, strict=True))
    ]
    parts = [table(["iteration", "log-likelihood", *(q.label for q in quantities)], lines)]
    if rows.size <= _MOST_ROWS_WITH_RESPONSIBILITIES:
        columns = model.family.decode(rows.values)
        names = [
            ",".join(f"{c[i]:g}" if isinstance(c[i], float) else str(c[i]) for c in columns.values())
            for i in range(rows.size)
        ]
        lines = [
            [str(i + 1), str(c + 1), *(f"{share:.6f}" for share in shares)]
            for i, parameters in enumerate(path)
            for c, shares in enumerate(by_row(model.family, parameters, rows)[0].T[: 1 if model.k == 2 else None])
        ]
        parts.append(
            "Responsibilities: each row's probability of the component\n"
            + table(["E-step", "component", *names], lines)
        )
    return blocks(*parts)


def _most_telling(grid: wording.Grid, weights: list[float], most: int) -> str:
    """The table, cut to a screen by keeping the rows that weigh most."""
    header, rows = grid
    kept = sorted(np.argsort(-np.array(weights), kind="stable")[:most])
    rest = f"\n{len(rows) - len(kept)} more rows, with smaller gaps, are in --json and --html." * (
        len(kept) < len(rows)
    )
    return table(header, [rows[i] for i in kept]) + rest


def report_text(report: "Report", before_table: str | None = None, estimator: str = "EM", **more: str | None) -> str:
    from comparisons.labels.account import describe

    fit, better, account = report.fit, report.better, report.label_switching
    verdicts = [
        paragraph(wording.em_sentence(report), f"EM result {report.verdict.em.upper()}: "),
        paragraph(wording.posterior_sentence(report), f"Posterior {report.verdict.posterior.upper()}: "),
    ]
    gaps = [
        (not row.left_out) + abs(row.gap or (row.prior_pull or 0) / (row.standard_error or np.inf))
        for row in report.table
    ]
    sections = {
        "better": wording.values_sentence(fit.model, better.parameters, better.log_likelihood) if better else None,
        "search": wording.rejected_sentence(fit),
        "rival": wording.rival_sentence(fit),
        "advice": wording.simpler_sentence(report),
        "labels": " ".join(describe(account)) if account and fit.model.k > 1 else None,
        "model": wording.model_sentence(fit),
        "data": wording.data_sentence(fit),
        "priors": wording.priors_sentence(report),
        "errors": wording.errors_sentence(report.compared_fit) if report.compared_fit.uncertainty.disagreeing else None,
        "scope": wording.SCOPE,
    }
    return blocks(
        "\n".join(verdicts),
        findings_text(report.findings),
        before_table,
        _most_telling(wording.estimates(report.table, estimator), gaps, _MOST_ROWS // (2 if before_table else 1)),
        "\n".join(paragraph(f"{check.status}: {check.detail}", f"{check.name:17}") for check in report.checks),
        labelled(**sections | more),
    )


def audit_text(report: "AuditReport") -> str:
    offsets = _most_telling(
        wording.offsets(report), [abs(o.standard_errors or 0) for o in report.offsets], _MOST_ROWS // 2
    )
    least = min(report.predictive, key=lambda statistic: statistic.p_value, default=None)
    n = len(report.predictive)
    predictive = f"Of {n} predictive checks the least p is {least.p_value:.3f} ({least.label})." if least else None
    return report_text(
        report,
        offsets if report.verdict.em != "confirmed" else None,
        "repaired",
        scope=f"{wording.AUDIT_SCOPE} {wording.SCOPE}",
        given=" ".join(report.notes),
        suits=predictive,
    )


def selection_text(selection: "Selection") -> str:
    fit = next((candidate.fit for candidate in selection.candidates if candidate.fit), None)
    return blocks(
        paragraph(wording.selection_sentence(selection)),
        findings_text(wording.selection_findings(selection)),
        table(*wording.candidates(selection)),
        labelled(
            scores="Lower is better; * marks each criterion's choice.", data=wording.data_sentence(fit) if fit else None
        ),
    )
