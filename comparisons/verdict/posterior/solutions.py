"""Whether the MAP and the posterior's mass lie at the estimate's solution.

A point's *solution* is the maximum to which the likelihood climbs from there. Maxima are told apart by their height.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from comparisons.verdict import tolerances
from comparisons.verdict.posterior.estimates import Peak, Sampled
from comparisons.verdict.posterior.table import Row
from em import Cause, Finding


@dataclass(frozen=True)
class Solutions:
    maximum: float | None
    """The log-likelihood of the estimate's; None if the estimate is at no sound maximum."""
    map: Peak
    modes: Sequence[Peak]
    """Those that the draws stand for, the heaviest first; none if the draws failed their diagnostics."""

    @classmethod
    def of(cls, maximum: float | None, map: Peak, posterior: Sampled[Any] | None) -> "Solutions":
        return cls(maximum, map, posterior.drawn_modes if posterior and not posterior.sampled.faults else ())

    @property
    def map_is_elsewhere(self) -> bool:
        return _differ(self.map.solution, self.maximum)

    @property
    def _modes_elsewhere(self) -> list[Peak]:
        return [mode for mode in self.modes if _differ(mode.solution, self.maximum)]

    @property
    def mass_elsewhere(self) -> float:
        return _mass(self._modes_elsewhere) / _mass(self.modes) if self.modes else 0.0

    @property
    def mass_is_elsewhere(self) -> bool:
        return self.mass_elsewhere > tolerances.MOST_OF_THE_MASS

    @property
    def other(self) -> Peak | None:
        """The heaviest mode at another solution if most of the mass is elsewhere, or else the MAP if that is."""
        if self.mass_is_elsewhere:
            return self._modes_elsewhere[0]
        return self.map if self.map_is_elsewhere else None

    def within_one_mode(self, table: Sequence[Row]) -> list[Row]:
        """Without the prior's pull and the skew where they would be differences between modes."""
        if self.map_is_elsewhere:
            table = [replace(row, prior_pull=None) for row in table]
        if self.modes and (are_several(self.modes) or _differ(self.modes[0].solution, self.map.solution)):
            table = [replace(row, skew=None) for row in table]
        return list(table)

    def finding(self, other: Peak) -> Finding:
        climb = f"the likelihood climbs to {other.solution:.3f} and not to {self.maximum:.3f}"
        if self.mass_is_elsewhere:
            also = ", like the MAP," if self.map_is_elsewhere else ""
            text = f"About {self.mass_elsewhere:.0%} of the draws{also} lie away from the estimate's solution"
            advice = "The highest maximum need not hold the most mass; report both."
            return Finding(Cause.OTHER_SOLUTION, f"{text}: from the heaviest such mode, {climb}. {advice}")
        text = f"The MAP lies at another solution than the estimate: from it, {climb}."
        return Finding(Cause.OTHER_SOLUTION, f"{text} A high peak can hold little mass, so prefer the posterior.")


def are_several(modes: Sequence[Peak]) -> bool:
    return sum((mode.mass or 0.0) >= tolerances.MODE_MATTERS for mode in modes) > 1


def _mass(modes: Sequence[Peak]) -> float:
    return sum(mode.mass or 0.0 for mode in modes)


def _differ(first: float | None, second: float | None) -> bool:
    """Only if both are known."""
    return first is not None and second is not None and abs(first - second) > tolerances.SAME_SOLUTION
