"""What `relabel` did to each variable of a trace."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import xarray as xr

from comparisons.labels.account import RHAT_LIMIT, UNMIXED, Account, findings, shown
from comparisons.terminal import paragraph, table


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
    """`variables` are the posterior's, and those of other groups that were permuted or should have been."""

    account: Account
    variables: list[VariableReport]
    untouched_groups: list[str]
    widened: list[str]
    """The parameters whose components scatter more than they did."""
    likelihood_changed: bool
    """Whether a draw's log-likelihood is no longer the same; False if the model is not known."""
    overlap_share: float
    """As in `Alignment`."""

    @property
    def label_dependent(self) -> list[str]:
        """The variables whose summaries are still meaningless."""
        return [variable.path for variable in self.variables if variable.depends_on_labelling]

    @property
    def ok(self) -> bool:
        """Relabelling did no harm, nothing depends on the labelling, and the parameters pass on R-hat."""
        return self.account.mixed and not (self.label_dependent or self.widened or self.likelihood_changed)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values."""
        return {
            "schema": 1,
            "ok": self.ok,
            "label_switching": asdict(self.account),
            "variables": [asdict(variable) for variable in self.variables],
            "label_dependent": self.label_dependent,
            "widened": self.widened,
            "likelihood_changed": self.likelihood_changed,
            "overlap_share": self.overlap_share,
            "untouched_groups": self.untouched_groups,
        }

    def __str__(self) -> str:
        rows = [(v.path, v.action, shown(v.rhat_before), shown(v.rhat_after), v.how) for v in self.variables]
        parts = [
            paragraph(" ".join(self._opening())),
            table(("variable", "action", "R-hat before", "R-hat after", "note"), rows),
        ]
        if self.untouched_groups:
            parts.append(paragraph(f"Groups copied as they were: {', '.join(self.untouched_groups)}."))
        return "\n\n".join([*parts, *map(paragraph, self._failures())])

    def _opening(self) -> Iterator[str]:
        yield from findings(self.account)
        yield from self._remarks()

    def _dependent(self, action: str) -> str:
        return ", ".join(v.path for v in self.variables if v.depends_on_labelling and v.action == action)

    def _remarks(self) -> Iterator[str]:
        if self.overlap_share:
            yield (
                f"Components overlap: {self.overlap_share:.2%} of draws, taken one by one, would fit another labelling "
                "better. They keep that of the draws around them, since sorting would push the components apart."
            )
        if self.account.mixed or self.widened or self._dependent("permuted"):
            return
        permuted = [v for v in self.variables if v.action == "permuted" and v.group == "posterior"]
        unmixed = [v.name for v in permuted if v.rhat_after is None or v.rhat_after > RHAT_LIMIT]
        labellings = set(map(tuple, self.account.chain_labellings))
        if 0 < len(unmixed) < len(permuted) and len(labellings) > 1:
            yield (
                f"The chains still disagree on {', '.join(unmixed)}: they sit in different modes or have not mixed, "
                "unless that depends on the order of the components, as a contrast or a running total does."
            )
        elif self.overlap_share:
            yield "The chains sit in different modes, have not mixed, or differ in labels that the overlap hides."
        else:
            yield UNMIXED

    def _failures(self) -> Iterator[str]:
        if self.widened:
            yield (
                f"Relabelling has failed: it widened the components of {', '.join(self.widened)}. Leave out whatever "
                "is not per component, or use another method."
            )
        if self.likelihood_changed:
            yield (
                "Relabelling has failed: it changed the draws' likelihood. Each of the model's parameters that differs "
                "between components must be permuted, and along its component axis only."
            )
        if kept := self._dependent("kept"):
            yield (
                f"Kept, but still dependent on the labelling: {kept}. Do not summarise these as they are. Name each "
                "one that is per component or an allocation, and compute a derived quantity again from the relabelled "
                "draws."
            )
        if permuted := self._dependent("permuted"):
            yield (
                f"Permuted, but still dependent on the labelling: {permuted}. Do not summarise these as they are. "
                "Name each axis that holds components and nothing else, and compute again from the relabelled draws "
                "whatever depends on their order."
            )


@dataclass(frozen=True)
class Relabelled:
    """The new tree, with every group of the old; `permutations` is (chain, draw, K), as in `Alignment`."""

    trace: xr.DataTree
    report: TraceReport
    permutations: np.ndarray
