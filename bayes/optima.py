"""Optima of the likelihood near a given estimate, and when two optima are the same."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayes.arrays import Array, Named
from bayes.ascent import Ascent, Quadratic
from bayes.twin import INSIDE, Twin

SAME = 1e-3
"""Values this close are taken for one optimum: they are within a twentieth of a standard error."""
_CAME_BACK = SAME / 10  # a run that ends this near the level it left needs no curvature of its own


@dataclass(frozen=True)
class Optimum:
    """Where an ascent ended. `value` is the target's there, and `hits` the number of starts that reached it."""

    parameters: Named
    value: float
    converged: bool
    hits: int = 1

    @classmethod
    def at(cls, twin: Twin, end: Quadratic, hits: int = 1) -> Self:
        return cls(twin.parameters(end.vector), end.value, end.converged, hits)


def by_level[T](found: Iterable[T], value: Callable[[T], float]) -> list[list[T]]:
    """Those of finite value, highest first, in groups that count as one optimum."""
    groups: list[list[T]] = []
    for item in sorted((item for item in found if np.isfinite(value(item))), key=value, reverse=True):
        if groups and value(groups[-1][0]) - value(item) < SAME:
            groups[-1].append(item)
        else:
            groups.append([item])
    return groups


@dataclass(frozen=True)
class LocalOptima:
    """Where the likelihood leads from an estimate."""

    direct: Optimum
    """From the estimate itself."""
    inward: Optimum | None
    """From the estimate with its values moved off their boundaries; None if none is near one."""
    curves_upward: bool
    """Whether the likelihood is convex in some direction at the estimate."""
    _twin: Twin
    _end: Quadratic

    def perturbed(self, radius: float, n: int, rng: np.random.Generator) -> list[Optimum]:
        """The optima from `n` random starts that lie `radius` standard errors from the direct one."""
        ascent = Ascent.of(self._twin, "likelihood", self._end.vector)
        directions = rng.standard_normal((n, self._twin.size))
        return [self._after(ascent, direction * radius / np.linalg.norm(direction)) for direction in directions]

    def _after(self, ascent: Ascent, move: Array) -> Optimum:
        end = self._end
        run = ascent.run(end.vector + end.scale @ move, end.scale)
        if run.finished and abs(run.value - end.value) < _CAME_BACK:
            return Optimum.at(self._twin, replace(end, vector=run.vector, value=run.value))
        return Optimum.at(self._twin, ascent.converge(run.vector, end.scale))


def local_optima(twin: Twin, estimate: Named) -> LocalOptima:
    """No gradient acts on a probability at 0 or 1, so a second ascent starts from just inside."""
    vector = twin.coordinates(estimate)
    ascent = Ascent.of(twin, "likelihood", vector)
    start = ascent.quadratic(vector)
    end = ascent.converge(start.vector, start.scale)
    inside = twin.coordinates(estimate, INSIDE)
    inward = None if np.allclose(start.vector, inside) else Optimum.at(twin, ascent.converge(inside))
    return LocalOptima(Optimum.at(twin, end), inward, start.curves_upward, twin, end)
