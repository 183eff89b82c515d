"""The report of `check_step` and `check_history`, for the terminal, the page and JSON."""

from typing import TYPE_CHECKING, Any

from comparisons.reports.text import blocks, findings_text
from comparisons.reports.wording import Grid
from comparisons.terminal import paragraph, table
from em.storage import SCHEMA, plain

if TYPE_CHECKING:
    from comparisons.audits.steps import StepReport

CHECKS = {
    "matches_em": "every step must give what a true EM step gives",
    "never_lowers": "no step may lower the likelihood",
    "keeps_maximum": "a step from the maximum must stay there",
}


def sentence(report: "StepReport") -> str:
    if report.verdict == "refuted":
        return "this is not a true EM step."
    if report.verdict == "inconclusive":
        return "no step is shown to be wrong, but the values are too coarse to confirm them."
    return f"every step is a true EM step ({report.n_steps:,} checked)."


def statuses(report: "StepReport") -> dict[str, str]:
    found = {name: "holds" if holds else "fails" for name, holds in report.checks.items()}
    if "too_few_digits" in report.causes:
        found["matches_em"] = "not checked"
    return found


def entries(report: "StepReport") -> Grid:
    rows = [[f"{e.parameter}: {e.place}", f"{e.returned:.8g}", f"{e.exact:.8g}"] for e in report.entries]
    return ["in one wrong step", "given", "true EM step"], rows


def step_text(report: "StepReport") -> str:
    return blocks(
        paragraph(sentence(report), f"Steps {report.verdict.upper()}: "),
        findings_text(report.findings),
        table(*entries(report)) if len(report.entries) > 1 else None,
        "\n".join(f"{name:15}{status}" for name, status in statuses(report).items()),
        *map(paragraph, report.notes),
    )


def step_record(report: "StepReport") -> dict[str, Any]:
    verdict = {"em": report.verdict, "posterior": "skipped", "causes": report.causes}
    return {"schema": SCHEMA, "verdict": verdict, "steps": plain(report)}
