"""What `check_step` and `check_history` return."""

from typing import Any

from comparisons.audits import steps
from comparisons.exit_status import DONE, INCONCLUSIVE, REFUTED
from comparisons.reports.results.base import Result
from comparisons.reports.steps import step_record, step_text
from comparisons.verdict.words import EmVerdict


class StepReport(Result, steps.StepReport):
    """The verdict on someone's EM steps."""

    _template = "step.html"

    def __repr__(self) -> str:
        return step_text(self)

    def to_dict(self) -> dict[str, Any]:
        return step_record(self)

    @property
    def exit_status(self) -> int:
        if self.ok:
            return DONE
        return REFUTED if self.verdict == EmVerdict.REFUTED else INCONCLUSIVE
