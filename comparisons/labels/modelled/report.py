"""What `relabel` found out about a model's components, beside what it did."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from comparisons.labels.account import RHAT_LIMIT, shown
from comparisons.labels.report import TraceReport


@dataclass(frozen=True)
class ModelReport(TraceReport):
    exchangeable: list[list[int]]
    """The sets of components, counted from 0, within which a swap leaves the posterior's density as it is."""
    asymmetric_priors: list[str]
    """The variables and potentials whose density changes in a swap that the likelihood allows."""
    labels_cross: bool
    """Whether components that are not known to be exchangeable have changed places in the draws."""
    rows_swap: bool
    """Whether two components still exchange rows that they hold firmly, from draw to draw."""

    @property
    def ok(self) -> bool:
        return super().ok and not (self.labels_cross or self.rows_swap)

    def to_dict(self) -> dict[str, Any]:
        own = {
            "exchangeable": self.exchangeable,
            "asymmetric_priors": self.asymmetric_priors,
            "labels_cross": self.labels_cross,
            "rows_swap": self.rows_swap,
        }
        return super().to_dict() | own

    def _opening(self) -> Iterator[str]:
        if len(self.exchangeable) == 1:
            yield "The model's density is the same after any swap of its components."
        elif self.asymmetric_priors:
            yield (
                f"The prior of {', '.join(self.asymmetric_priors)} is not symmetric in the components under any "
                "exchange of variables that was tried, as an ordered or a stick-breaking prior is not. So a draw with "
                "its labels swapped need not be one of this posterior."
            )
        else:
            yield (
                "The likelihood is not symmetric in the components under any exchange of variables that was tried, as "
                "when they differ in kind or one is stated relative to another."
            )
        sets = [", ".join(str(k + 1) for k in own) for own in self.exchangeable if len(own) > 1]
        if not sets:
            yield f"No draw was relabelled. The largest R-hat is {shown(self.account.rhat_after)}."
            if not self.account.mixed:
                yield f"That is above {RHAT_LIMIT}: the chains sit in different modes or have not mixed."
            return
        if len(self.exchangeable) > 1:
            yield f"Only these components, counted from 1, may change places: {'; '.join(sets)}."
        yield from super()._opening()

    def _failures(self) -> Iterator[str]:
        if self.likelihood_changed:
            yield "Relabelling has failed: it changed the density of some draws. Do not use the result."
        if self.widened:
            yield f"Relabelling has failed: it widened the components of {', '.join(self.widened)}."
        if self.labels_cross:
            yield (
                "Components that are not known to be exchangeable do change places in these draws, so do not summarise "
                "them. State the model alike in its components, with a component axis for each variable; or, to sort "
                "the draws into clusters all the same, name the variables in place of the model."
            )
        elif self.rows_swap:
            yield (
                "Two components still exchange rows that they hold firmly, from draw to draw. "
                "The posterior has several modes, or parts of the model switch apart, as unpooled groups do."
            )
        if self.label_dependent:
            yield f"Still dependent on the labelling: {', '.join(self.label_dependent)}. Do not summarise these."
