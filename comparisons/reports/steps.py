"""The report of `check_step` and `check_history`, for the terminal, the page and JSON."""

from typing import TYPE_CHECKING, Any

from comparisons.audits.words import StepCheck
from comparisons.reports.tables import Grid
from comparisons.reports.text import findings_text
from comparisons.terminal import blocks, paragraph, table
from comparisons.verdict.words import EmVerdict, PosteriorVerdict, Status
from em import Cause
from em.storage import SCHEMA, plain

if TYPE_CHECKING:
    from comparisons.audits.steps import StepReport

CHECKS = {
    StepCheck.MATCHES_EM: "every step must give what a true EM step gives",
    StepCheck.NEVER_LOWERS: "no step may lower the likelihood",
    StepCheck.KEEPS_MAXIMUM: "a step from the maximum must stay there",
}


def sentence(report: "StepReport") -> str:
    if report.verdict == EmVerdict.REFUTED:
        return "this is not a true EM step."
    if report.verdict == EmVerdict.INCONCLUSIVE:
        return "no step is shown to be wrong, but the values are too coarse to confirm them."
    return f"every step is a true EM step ({report.n_steps:,} checked)."


def statuses(report: "StepReport") -> dict[StepCheck, Status]:
    found = {StepCheck(name): Status.HOLDS if holds else Status.FAILS for name, holds in report.checks.items()}
    if Cause.TOO_FEW_DIGITS in report.causes:
        found[StepCheck.MATCHES_EM] = Status.NOT_CHECKED
    return found


def entries(report: "StepReport") -> Grid:
    rows = [[f"{e.parameter}: {e.place}", f"{e.returned:.8g}", f"{e.exact:.8g}"] for e in report.entries]
    return Grid(["in one wrong step", "given", "true EM step"], rows)


def step_text(report: "StepReport") -> str:
    return blocks(
        paragraph(sentence(report), f"Steps {report.verdict.upper()}: "),
        findings_text(report.findings),
        table(*entries(report)) if len(report.entries) > 1 else None,
        "\n".join(f"{name:15}{status}" for name, status in statuses(report).items()),
        *map(paragraph, report.notes),
    )


def step_record(report: "StepReport") -> dict[str, Any]:
    verdict = {"em": report.verdict, "posterior": PosteriorVerdict.SKIPPED, "causes": report.causes}
    return {"schema": SCHEMA, "verdict": verdict, "steps": plain(report)}
