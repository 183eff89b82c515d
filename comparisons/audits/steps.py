"""The report on someone's EM steps."""

from dataclasses import dataclass, replace
from typing import Self

from comparisons.audits.words import Stage, StepCheck, StepKind
from comparisons.verdict.words import EmVerdict
from em import Cause, Finding


@dataclass(frozen=True)
class Entry:
    """One wrong value. `place` names its component, in the order returned, and any column and level.

    In a user's own model `place` is the index, such as "[0, 1]", and empty for a scalar.
    """

    parameter: str
    place: str
    returned: float
    exact: float
    fixed: bool

    @property
    def is_indexed(self) -> bool:
        return not self.place[:1].isalpha()


@dataclass(frozen=True)
class StepReport:
    """`checks` says which properties held; `parameter` is the first that went wrong, and `iteration` where."""

    checks: dict[StepCheck, bool]
    n_steps: int
    findings: tuple[Finding, ...] = ()
    parameter: str | None = None
    iteration: int | None = None
    stage: Stage | None = None
    """The half of the step that is wrong, where the results show it."""
    slip: str | None = None
    """A well-known mistake that reproduces all the results."""
    entries: tuple[Entry, ...] = ()
    """The first wrong values of one wrong step."""
    notes: tuple[str, ...] = ()
    """What was forgiven or passed over."""

    @property
    def verdict(self) -> EmVerdict:
        """A step is never `close`."""
        if not all(self.checks.values()):
            return EmVerdict.REFUTED
        return EmVerdict.INCONCLUSIVE if self.findings else EmVerdict.CONFIRMED

    @property
    def kind(self) -> StepKind | None:
        """None if the verdict is inconclusive."""
        if self.verdict == EmVerdict.CONFIRMED:
            return StepKind.EXACT if StepCheck.MATCHES_EM in self.checks else StepKind.VALID
        return StepKind.WRONG if self.verdict == EmVerdict.REFUTED else None

    @property
    def ok(self) -> bool:
        return self.verdict == EmVerdict.CONFIRMED

    @property
    def causes(self) -> list[Cause]:
        return [finding.cause for finding in self.findings]

    def holding(self, check: StepCheck) -> Self:
        """This report with one more check, which holds."""
        return replace(self, checks=self.checks | {check: True})

    def failing(self, check: StepCheck, finding: Finding) -> Self:
        """This report with one more check, which fails."""
        return replace(self, checks=self.checks | {check: False}, findings=(*self.findings, finding))
