"""Rows far from every component, and the other ways to share them out.

A far row stretches the component that holds it, and so stays there under EM, though another may suit it better. Each
way to share such rows out is a maximum of its own, and they can lie hundreds apart.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from em.arrays import Array
from em.data.rows import Data
from em.engine.passes import e_step
from em.model.mixture import Model

_MOVED_SINGLY = 16  # the farthest ones, which stretch a component most
_MASKED = 2 / 3  # of the limit: outliers stretch their component, which brings each other within it


@dataclass(frozen=True)
class Distances:
    """How far each row is from a fit, and beyond which distance a row is an outlier."""

    responsibilities: Array
    by_row: Array
    limit: float

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, model: Model, data: Data, point: Array) -> Self:
        """Without normal tails, a row is farther the less likely it is, and none is an outlier.

        With them it is the squared distance in sds, which blank cells and units leave comparable. Doubling every sd
        adds 3/8 of it to the log-density, less log 2 for each cell. Of n normal rows in D columns, hardly one is
        beyond D + 2 √(D log n) + 2 log n (Laurent and Massart 2000).
        """
        parameters = model.unpack(point)
        responsibilities, log_density = e_step(model, parameters, data.block())
        if not model.covariance or model.family.has_heavy_tails:
            return cls(np.nan_to_num(responsibilities), -log_density, np.inf)
        name = model.covariance.name
        wider = e_step(model, parameters | {name: 4 * parameters[name]}, data.block())[1]
        d, log_n = model.covariance.shape[0], np.log(data.size)
        by_row = (wider - log_density + np.isfinite(data.values[:d]).sum(0) * np.log(2)) * 8 / 3
        return cls(np.nan_to_num(responsibilities), by_row, d + 2 * np.sqrt(d * log_n) + 2 * log_n)

    @property
    def outliers(self) -> Array:
        """Their rows, the farthest first."""
        rows = np.flatnonzero(self.by_row > self.limit)
        return rows[np.argsort(-self.by_row[rows])]

    def given_to(self, component: int, rows: Array) -> Array:
        """The responsibilities, with these rows wholly in one component."""
        moved = self.responsibilities.copy()
        moved[:, rows] = (np.arange(len(moved)) == component)[:, None]
        return moved


def has_outliers(model: Model, data: Data, point: Array) -> bool:
    return len(Distances.of(model, data, point).outliers) > 0


@np.errstate(all="ignore")
def other_ways(model: Model, data: Data, point: Array) -> list[Array]:
    """Responsibilities in which one component takes one outlier, or all of them, or holds nothing else."""
    distances = Distances.of(model, data, point)
    if not len(outliers := distances.outliers):
        return []
    far = np.flatnonzero(distances.by_row > _MASKED * distances.limit)
    owners, ways = distances.responsibilities.argmax(0), []
    for c in range(model.k):
        ways += [distances.given_to(c, row[None]) for row in outliers[:_MOVED_SINGLY] if owners[row] != c]
        ways.append(distances.given_to(c, far))
        if model.is_free("weights").all():
            without = model.without(point[None], np.array([c]))[0]
            ways.append(Distances.of(model, data, without).given_to(c, outliers))
    return ways
