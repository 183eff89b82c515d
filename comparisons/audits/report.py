"""What an audit returns."""

import math
from dataclasses import dataclass
from typing import Self

from comparisons.audits.predictive import Predictive
from comparisons.verdict.report import Report
from em import Fit, Parameters, Quantity


@dataclass(frozen=True)
class Offset:
    """How far a given value is from the repaired one; `standard_errors` is None where there is no such error."""

    label: str
    given: float
    repaired: float
    standard_errors: float | None

    @classmethod
    def of(cls, quantity: Quantity, given: Parameters, repaired: Parameters, errors: Parameters) -> Self:
        as_given, as_repaired = float(quantity.of(given)), float(quantity.of(repaired))
        off = float((as_given - as_repaired) / quantity.of(errors))
        return cls(quantity.label, as_given, as_repaired, off if math.isfinite(off) else None)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class AuditReport(Report):
    """`fit` is the fit as given. The table and the posterior verdict are about `repaired`."""

    repaired: Fit
    offsets: list[Offset]
    predictive: list[Predictive]
    """Empty when the posterior is skipped."""
    notes: tuple[str, ...]
    """How the given fit was read."""

    @property
    def compared_fit(self) -> Fit:
        return self.repaired
