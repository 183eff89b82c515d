"""The rule for degenerate fits where a model has no components to examine: only the likelihood's sharpness tells."""

from dataclasses import dataclass

import numpy as np

import bayes
from em import Array, Degeneracy, Kind, Parameters, clumps

# Widths are standard errors along one coordinate, in the twin's units, which are about a row's sd.
_SPIKE = 1e-6  # an ascent that is still rising on a peak this narrow has no end
_CERTAIN_SPIKE = 1e-8  # a million rows of a group 10,000 sds from the others make a wider one
_NARROWER = 1e-2  # than the peak that it beats
_DIFFERENCE = 1e-3
_BY_CHANCE = 25.0  # the closest two of a thousand rows gain about this

UNBOUNDED = Degeneracy(Kind.UNBOUNDED, 0, 0)


@dataclass(frozen=True)
class SpikeRule:
    twin: bayes.UserTwin
    spurious: tuple[tuple[float, Degeneracy], ...] = ()
    """None can be told."""

    def of(self, values: Parameters) -> Degeneracy | None:
        """Why an optimum, or a point on the way to one, is degenerate."""
        if self.twin.rows.discrete:
            return None
        return UNBOUNDED if self._is_narrower(self.twin.coordinates(values), _CERTAIN_SPIKE) else None

    def ahead(self, values: Parameters) -> Degeneracy | None:
        """The same for values from anywhere."""
        twin = self.twin
        if twin.rows.discrete:
            return None
        if twin.loses_a_spike(values) or self.of(values):
            return UNBOUNDED
        end = bayes.Ascent.of(twin, "likelihood").converge(twin.coordinates(values))
        return UNBOUNDED if not end.converged and self._is_narrower(end.vector, _SPIKE) else None

    def rests_on_few_rows(self, better: Parameters, estimate: Parameters) -> bool:
        """Whether it is no higher but for its few best terms.

        A term may stand for many rows, so the gain must also be one that chance gives, or come from a spike.
        """
        twin = self.twin
        gains = np.sort(twin.model.terms(better) - twin.model.terms(estimate))
        if twin.rows.discrete or gains[: -clumps.FEW_ROWS].sum() > 0:
            return False
        width = _DIFFERENCE / np.sqrt(self._greatest_fall(twin.coordinates(estimate), _DIFFERENCE))
        return bool(gains.sum() < _BY_CHANCE) or self._is_narrower(twin.coordinates(better), _NARROWER * width)

    def _is_narrower(self, vector: Array, width: float) -> bool:
        return not self._greatest_fall(vector, width) < 1

    def _greatest_fall(self, vector: Array, length: float) -> float:
        """Both ways together. A step onto a wall, such as the end of a support, says nothing of a width."""
        target = self.twin.target("likelihood")
        level, _ = target(vector)
        falls = [2 * level - target(vector + own)[0] - target(vector - own)[0] for own in length * self.twin.own_axes.T]
        return float(np.max(falls, where=np.isfinite(falls), initial=0)) if np.isfinite(level) else np.inf
