"""Whether the MAP and the posterior's mass lie at the estimate's solution.

A point's *solution* is the maximum to which the likelihood climbs from there.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import bayes
from comparisons.verdict import tolerances
from comparisons.verdict.posterior.estimates import Peak, Sampled
from comparisons.verdict.posterior.table import Row
from em import Cause, Finding


@dataclass(frozen=True)
class Solutions:
    maximum: bayes.Solution | None
    """The estimate's; None if the estimate is at no sound maximum."""
    map: Peak
    modes: Sequence[Peak]
    """Those that the draws stand for, the heaviest first."""
    mixed: bool
    """Whether their shares of the draws can be trusted."""

    @classmethod
    def of(cls, maximum: bayes.Solution | None, map: Peak, posterior: Sampled[Any] | None) -> "Solutions":
        if posterior is None:
            return cls(maximum, map, (), mixed=False)
        return cls(maximum, map, posterior.drawn_modes, mixed=not posterior.sampled.faults)

    @property
    def map_is_elsewhere(self) -> bool:
        return _differ(self.map.leads_to, self.maximum)

    @property
    def _modes_elsewhere(self) -> list[Peak]:
        return [mode for mode in self.modes if _differ(mode.leads_to, self.maximum)]

    @property
    def mass_elsewhere(self) -> float:
        return _mass(self._modes_elsewhere) / _mass(self.modes) if self.mixed else 0.0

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
        has_others = _mass(self.modes[1:]) >= tolerances.MODE_MOVES_A_MEAN
        if self.modes and (has_others or _differ(self.modes[0].leads_to, self.map.leads_to)):
            table = [replace(row, skew=None) for row in table]
        return list(table)

    def finding(self, other: Peak) -> Finding:
        climb = "the likelihood climbs to another maximum that is just as high"
        if self.maximum and other.leads_to and not self.maximum.is_as_high_as(other.leads_to):
            climb = f"the likelihood climbs to {other.solution:.3f} and not to {self.maximum.log_likelihood:.3f}"
        if self.mass_is_elsewhere:
            also = ", like the MAP," if self.map_is_elsewhere else ""
            text = f"About {self.mass_elsewhere:.0%} of the draws{also} lie away from the estimate's solution"
            advice = "The highest maximum need not hold the most mass; report both."
            return Finding(Cause.OTHER_SOLUTION, f"{text}: from the heaviest such mode, {climb}. {advice}")
        text = f"The MAP lies at another solution than the estimate: from it, {climb}."
        return Finding(Cause.OTHER_SOLUTION, f"{text} A high peak can hold little mass, so prefer the posterior.")


def _mass(modes: Sequence[Peak]) -> float:
    return sum(mode.mass or 0.0 for mode in modes)


def _differ(first: bayes.Solution | None, second: bayes.Solution | None) -> bool:
    """Only if both are known."""
    return first is not None and second is not None and not first.is_same_as(second)
