"""The tables that the terminal report and the page share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from comparisons.reports.numbers import number, span, with_error

if TYPE_CHECKING:
    from comparisons.audits.report import AuditReport
    from comparisons.user_models.report import ModelReport
    from comparisons.verdict.posterior.table import Row


class Grid(NamedTuple):
    """The first column names the row. A last one without a heading holds remarks."""

    header: list[str]
    rows: list[list[str]]


def estimates(rows: Sequence["Row"], estimator: str = "EM") -> Grid:
    has_truth = any(row.truth is not None for row in rows)
    sampled = any(row.mean is not None for row in rows)

    def chosen(cells: Sequence[str]) -> list[str]:
        label, truth, estimate, mode, posterior, interval, pull, skew, remark = cells
        lead = [label, truth] if has_truth else [label]
        if sampled:
            return [*lead, estimate, mode, posterior, interval, pull, skew, remark]
        return [*lead, estimate, mode, pull, remark]

    header = ["", "truth", f"{estimator} ± se", "MAP", "posterior ± sd", "95% interval", "prior pull", "skew", ""]
    return Grid(chosen(header), [chosen(_estimate_cells(row)) for row in rows])


def _estimate_cells(row: "Row") -> list[str]:
    scale = _scale(row)
    return [
        row.label,
        number(row.truth, scale),
        row.limit or with_error(row.estimate, row.standard_error, scale),
        number(row.map, scale),
        with_error(row.mean, row.sd, scale),
        span(row.lower, row.upper, scale),
        "" if row.left_out else number(row.prior_pull, scale),
        "" if row.left_out else number(row.skew, scale),
        row.left_out or ("outside" if row.inside is False else ""),
    ]


def _scale(row: "Row") -> float | None:
    """The smaller uncertainty. One over a tenth of the estimate would leave it few digits, so that gets one more."""
    least = min(filter(None, (row.standard_error, row.sd)), default=None)
    if least and least > abs(row.estimate) / 10:
        return least / 10
    return least


def offsets(report: "AuditReport | ModelReport") -> Grid:
    rows = []
    for offset in report.offsets:
        off_by = "-" if offset.standard_errors is None else f"{offset.standard_errors:+.2f}"
        rows.append([offset.label, f"{offset.given:.6g}", f"{offset.repaired:.6g}", off_by])
    return Grid(["", "given", "repaired", "off by (standard errors)"], rows)


def predictive(report: "AuditReport | ModelReport") -> Grid:
    rows = [
        [check.label, number(check.observed), span(check.lower, check.upper), f"{check.p_value:.3f}"]
        for check in report.predictive
    ]
    return Grid(["", "data", "95% of simulated data", "p"], rows)
