"""What one analysis of one data set found."""

from dataclasses import dataclass, field
from enum import auto
from typing import Any, NamedTuple

from em import Word


class Method(Word):
    EM = "EM"
    MAP = "MAP"
    POSTERIOR = "posterior"


class Event(Word):
    """What can befall an analysis. A study reports the rate of each."""

    SWITCHED = auto()
    DEGENERATE = auto()
    INCONCLUSIVE = auto()
    CONFINED = auto()
    """Only in stored studies: the draws were those of the heaviest mode."""
    DIFFERS = auto()
    FAILED = auto()


class Estimate(NamedTuple):
    """A value, its standard error or posterior sd, and its 95% interval; None where there is none."""

    value: float | None = None
    sd: float | None = None
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True)
class Outcome:
    estimates: dict[str, dict[Method, Estimate]] = field(default_factory=dict)
    """By quantity, then by method."""
    events: tuple[Event, ...] = ()
    min_ess: float | None = None
    failure: str | None = None

    def estimate(self, quantity: str, method: str) -> Estimate:
        return self.estimates.get(quantity, {}).get(Method(method), Estimate())

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> "Outcome":
        estimates = {
            quantity: {Method(method): Estimate(*values) for method, values in by_method.items()}
            for quantity, by_method in stored["estimates"].items()
        }
        return Outcome(estimates, tuple(map(Event, stored["events"])), stored["min_ess"], stored["failure"])
