"""The report of `check_step` and `check_history`, for the terminal, the page and JSON."""

from typing import TYPE_CHECKING, Any

from comparisons.audits.words import StepCheck, StepKind
from comparisons.reports.tables import Grid
from comparisons.reports.text import findings_text
from comparisons.terminal import blocks, paragraph, table
from comparisons.verdict.words import PosteriorVerdict, Status
from em import Cause
from em.storage import SCHEMA, plain

if TYPE_CHECKING:
    from comparisons.audits.steps import Entry, StepReport

CHECKS = {
    StepCheck.MATCHES_EM: "every step must give what a true EM step gives",
    StepCheck.NEVER_LOWERS: "no step may lower the likelihood",
    StepCheck.KEEPS_MAXIMUM: "a step from the maximum must stay there",
    StepCheck.RIGHT_FIXED_POINTS: "a loop may come to rest only where true EM does",
}


def sentence(report: "StepReport") -> str:
    if report.kind == StepKind.WRONG:
        return "this is not a true EM step."
    if report.kind == StepKind.EXACT:
        return f"every step is a true EM step ({report.n_steps:,} checked)."
    if report.kind == StepKind.VALID:
        valid = "the step is not exact, but valid" if report.parameter else "the step is valid"
        return f"{valid}: it never lowers the likelihood, and has the right fixed points ({report.n_steps:,} checked)."
    if Cause.TOO_FEW_DIGITS in report.causes:
        return "no step is shown to be wrong, but the values are too coarse to confirm them."
    return "no step is shown to be wrong, but neither are they shown to be valid."


def statuses(report: "StepReport") -> dict[StepCheck, Status]:
    found = {StepCheck(name): Status.HOLDS if holds else Status.FAILS for name, holds in report.checks.items()}
    if Cause.TOO_FEW_DIGITS in report.causes:
        found[StepCheck.MATCHES_EM] = Status.NOT_CHECKED
    return found


def entries(report: "StepReport") -> Grid:
    rows = [[_label(entry), f"{entry.returned:.8g}", f"{entry.exact:.8g}"] for entry in report.entries]
    if report.kind != StepKind.WRONG:
        return Grid(["in one step", "given", "true EM step"], rows)
    return Grid(
        ["in one wrong step", "given", "true EM step" if StepCheck.MATCHES_EM in report.checks else "maximum"], rows
    )


def _label(entry: "Entry") -> str:
    return entry.parameter + entry.place if entry.is_indexed else f"{entry.parameter}: {entry.place}"


def step_text(report: "StepReport") -> str:
    width = max(map(len, report.checks), default=0) + 2
    return blocks(
        paragraph(sentence(report), f"Steps {report.verdict.upper()}: "),
        findings_text(report.findings),
        table(*entries(report)) if len(report.entries) > 1 else None,
        "\n".join(f"{name:{width}}{status}" for name, status in statuses(report).items()),
        *map(paragraph, report.notes),
    )


def step_record(report: "StepReport") -> dict[str, Any]:
    verdict = {"em": report.verdict, "posterior": PosteriorVerdict.SKIPPED, "causes": report.causes}
    return {"schema": SCHEMA, "verdict": verdict, "steps": plain(report) | plain({"kind": report.kind})}
