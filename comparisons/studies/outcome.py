"""What one analysis of one data set found."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

METHODS = ("EM", "MAP", "posterior")
EVENTS = ("switched", "degenerate", "inconclusive", "confined", "differs", "failed")


class Estimate(NamedTuple):
    """A value, its standard error or posterior sd, and its 95% interval; None where there is none."""

    value: float | None = None
    sd: float | None = None
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True)
class Outcome:
    estimates: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    """By quantity, then by method."""
    events: tuple[str, ...] = ()
    min_ess: float | None = None
    failure: str | None = None

    def estimate(self, quantity: str, method: str) -> Estimate:
        return self.estimates.get(quantity, {}).get(method, Estimate())

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> "Outcome":
        estimates = {
            quantity: {method: Estimate(*values) for method, values in by_method.items()}
            for quantity, by_method in stored["estimates"].items()
        }
        return Outcome(estimates, tuple(stored["events"]), stored["min_ess"], stored["failure"])
