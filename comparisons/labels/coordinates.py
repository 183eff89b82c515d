"""The numbers by which components are told apart."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

_ROUNDING = 1e-12  # of a coordinate's largest size; the errors of float arithmetic stay below it
_CONSTANT_SUM = 1e-5  # of the largest term; Stan's files keep six digits


@dataclass(frozen=True)
class Coordinates:
    """`points` is (T, K, F). `constrained` (F,) marks those with a constant sum over components, as weights have."""

    points: np.ndarray
    constrained: np.ndarray

    @property
    def votes(self) -> np.ndarray:
        """How much each coordinate counts: K values with a constant sum are K - 1 pieces of evidence."""
        return 1 - self.constrained / self.points.shape[1]


def coordinates_of(draws: Mapping[str, np.ndarray]) -> Coordinates:
    """The scalars of draws (T, K, ...), less the non-finite and those that components share.

    One that is never negative is taken by its logarithm. The unit of each is the error of rounding to its finest
    step, so that tied values do not look infinitely precise.
    """
    points = np.concatenate([v.reshape(*v.shape[:2], -1) for v in draws.values()], axis=2, dtype=float)
    points = points[:, :, np.isfinite(points).all(axis=(0, 1)) & (points != points[:, :1]).any(axis=(0, 1))]
    constrained = np.empty(points.shape[2], dtype=bool)
    for index, values in enumerate(np.moveaxis(points, 2, 0)):
        values /= np.abs(values).max()
        constrained[index] = np.ptp(values.sum(axis=1)) < _CONSTANT_SUM
        if values.min() >= 0:
            values[:] = np.log(values + values[values > 0].min())
        step = np.diff(np.unique(values)).min(initial=np.ptp(values))
        values /= max(step / np.sqrt(12), _ROUNDING * np.abs(values).max())
    return Coordinates(points, constrained)
