"""Covariances that share some of their volume, shape and orientation, and not the rest.

Each is R Rᵀ, where the columns of R are its axes, one sd long. A small change is R B Rᵀ: the mean of B's diagonal
changes the volume, the rest of the diagonal the shape, and B[i, j] turns two axes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from em.arrays import Array, Parameters
from em.model.axes import best_axes
from em.model.covariance import Covariance
from em.structures import Part, Parts

_LEAST_SIZE = 1e-100  # an empty component takes the shared parts of the others, and keeps its own


@dataclass(frozen=True)
class CurvedCovariance(Covariance):
    """All are free, or all are fixed."""

    parts: Parts = field(kw_only=True)

    curved = True

    def count(self, free: Array) -> int:
        d = self.shape[0]
        copies = {Part.IDENTITY: 0, Part.EQUAL: int(free.any()), Part.VARYING: int(free.sum())}
        return sum(copies[part] * n for part, n in zip(self.parts, (1, d - 1, d * (d - 1) // 2), strict=True))

    @property
    def turns_freely(self) -> bool:
        return self.parts.orientation == Part.VARYING

    def nearest(self, covariances: Array, sizes: Array, before: Array | None = None) -> Array:
        """A shared orientation has local optima, so it starts no worse than it was `before`."""
        if before is None:
            guides = [_blend(covariances)]
        else:
            covariances = np.where(np.isfinite(covariances), covariances, before)
            guides = [_blend(before), _blend(covariances), covariances]
        axes, variances = self._decomposed(covariances, np.maximum(sizes, _LEAST_SIZE), np.concatenate(guides, axis=-3))
        roots = axes * np.sqrt(variances)[..., None, :]
        found = roots @ roots.mT
        has_collapsed = ~np.isfinite(found) & np.isfinite(covariances).all((-3, -2, -1), keepdims=True)
        return np.where(has_collapsed, 0.0, (found + found.mT) / 2)

    def constrained(self, values: Array, free: Array) -> Array:
        return self.nearest(values, np.ones(values.shape[:-2]))

    def _decomposed(self, covariances: Array, sizes: Array, guides: Array) -> tuple[Array, Array]:
        volume, shape, orientation = self.parts
        batch = np.array(covariances, order="C").reshape(-1, *covariances.shape[-3:])
        guides = guides.reshape(len(batch), -1, *self.shape)[:, : None if orientation == Part.EQUAL else 0]
        axes, variances = best_axes(
            batch,
            np.array(sizes, order="C").reshape(len(batch), -1),
            np.array(guides, order="C"),
            one_volume=volume == Part.EQUAL,
            one_shape=shape == Part.EQUAL,
            one_orientation=orientation != Part.VARYING,
        )
        return axes.reshape(covariances.shape), variances.reshape(covariances.shape[:-1])

    def _axes_and_sds(self, values: Array) -> tuple[Array, Array]:
        axes, variances = self._decomposed(values, np.ones(values.shape[:-2]), _blend(values))
        return axes, np.sqrt(variances)

    def _turning(self, sds: Array) -> Array:
        """In proportion to B[i, j] in each component, (..., K, D, D), when shared axes turn."""
        ratios = sds[..., None] / sds[..., None, :]
        above = np.triu(np.ones(ratios.shape) if self.parts.shape == Part.EQUAL else ratios - 1 / ratios, 1)
        lengths = np.linalg.norm(above, axis=-3, keepdims=True)
        above /= np.where(lengths > 0, lengths, 1)
        return above + above.mT

    def directions(self, parameters: Parameters, movable: Array) -> Iterator[Array]:
        if not movable.all():
            return
        axes, sds = self._axes_and_sds(parameters[self.name])
        roots, (k, d) = axes * sds[:, None, :], sds.shape
        identity = np.eye(d)
        stretches = [np.diag(identity[i] - identity[i + 1]) for i in range(d - 1)]
        turns = [
            np.outer(identity[i], identity[j]) + np.outer(identity[j], identity[i])
            for i, j in combinations(range(d), 2)
        ]
        if self.parts.orientation == Part.EQUAL:
            turns = list(np.array(turns)[:, None] * self._turning(sds))
        owners = {Part.IDENTITY: np.empty((0, k)), Part.EQUAL: np.ones((1, k)), Part.VARYING: np.eye(k)}
        for part, changes in zip(self.parts, ([identity], stretches, turns), strict=True):
            for owner in owners[part]:
                for change in changes:
                    yield owner[:, None, None] * (roots @ change @ roots.mT)

    def along_constraint(self, value: Array, gradient: Array) -> Array:
        volume, shape, orientation = self.parts
        axes, sds = self._axes_and_sds(value)
        roots, inverses = axes * sds[..., None, :], axes / sds[..., None, :]
        slopes, identity = roots.mT @ gradient @ roots, np.eye(self.shape[0])
        diagonal = np.linalg.diagonal(slopes)
        of_volume = diagonal.mean(-1, keepdims=True)
        along_axes = _shared_if(volume, of_volume) + _shared_if(shape, diagonal - of_volume)
        across_axes = slopes * (1 - identity) if self.correlated else np.zeros(slopes.shape)
        if orientation == Part.EQUAL:
            turning = self._turning(sds)
            across_axes = turning * (turning * across_axes).sum(-3, keepdims=True)
        return inverses @ (along_axes[..., None] * identity + across_axes) @ inverses.mT


def _shared_if(part: Part, slopes: Array) -> Array:
    return slopes.mean(-2, keepdims=True) if part == Part.EQUAL else slopes


def _blend(covariances: Array) -> Array:
    """A sum with the axes that all have. Under equal weights, two groups that cross would add up to a sphere."""
    weights = np.sqrt(2 + np.arange(covariances.shape[-3]))
    return (weights[:, None, None] * covariances).sum(-3, keepdims=True)
