"""What `relabel` did to each variable of a trace."""

from dataclasses import asdict, dataclass
from typing import Any

from comparisons.labels.account import Account, describe, shown
from comparisons.reports.terminal import paragraph, table


@dataclass(frozen=True)
class VariableReport:
    """`action` is "permuted" or "kept", and `how` gives the detail. An R-hat of None is infinite or undefined."""

    name: str
    group: str
    action: str
    how: str
    rhat_before: float | None
    rhat_after: float | None
    depends_on_labelling: bool

    @property
    def path(self) -> str:
        return self.name if self.group == "posterior" else f"{self.group}/{self.name}"


@dataclass(frozen=True)
class TraceReport:
    """Every posterior variable, and those of other groups that were permuted or should have been."""

    account: Account
    variables: list[VariableReport]
    untouched_groups: list[str]

    @property
    def label_dependent(self) -> list[str]:
        """The kept variables whose summaries are still meaningless."""
        return [variable.path for variable in self.variables if variable.depends_on_labelling]

    @property
    def ok(self) -> bool:
        """No kept variable depends on the labelling, and the relabelled parameters pass on R-hat."""
        return not self.label_dependent and self.account.mixed

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values."""
        return {
            "schema": 1,
            "ok": self.ok,
            "label_switching": asdict(self.account),
            "variables": [asdict(variable) for variable in self.variables],
            "label_dependent": self.label_dependent,
            "untouched_groups": self.untouched_groups,
        }

    def __str__(self) -> str:
        rows = [(v.path, v.action, shown(v.rhat_before), shown(v.rhat_after), v.how) for v in self.variables]
        parts = [
            paragraph(" ".join(describe(self.account))),
            table(("variable", "action", "R-hat before", "R-hat after", "note"), rows),
        ]
        if self.untouched_groups:
            parts.append(paragraph(f"Groups copied as they were: {', '.join(self.untouched_groups)}."))
        if self.label_dependent:
            advice = (
                f"Kept, but still dependent on the labelling: {', '.join(self.label_dependent)}. Do not summarise "
                "these as they are. Name each one that is per component or an allocation, and compute a derived "
                "quantity again from the relabelled draws."
            )
            parts.append(paragraph(advice))
        return "\n\n".join(parts)
