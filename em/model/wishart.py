"""The prior of covariances, and its default scale."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from em.arrays import Array
from em.model.covariance import Covariance, variances
from em.model.priors import SHARED, Distribution, Normal, unless_above

_SCALE_SHARE = 0.025  # of a column's variance; with less, a spike or an empty component can take the posterior
_WITHIN_TO_TOTAL = 20  # cutting groups that overlap leaves far more than a twentieth of the variance


@dataclass(frozen=True)
class InverseWishart(Distribution):
    """`scale` is the diagonal of the scale matrix. Without correlations, each variance has a prior of its own.

    What the components, or a sphere's columns, have in common as a whole counts once.
    """

    df: Any
    scale: Any
    _: KW_ONLY
    correlated: bool = False
    shared: bool = False
    sphere: tuple[float, ...] | None = None

    @classmethod
    def default(cls, covariance: Covariance, columns: Array, counts: Array, k: int) -> Self:
        block = len(columns) if covariance.correlated else 1
        scale = _pooled(np.array([default_scale(column, counts, block, k) for column in columns]), covariance.sphere)
        return cls(
            block + 1, scale, correlated=covariance.correlated, shared=covariance.shared, sphere=covariance.sphere
        )

    @property
    def _block(self) -> int:
        return self.scale.shape[-1] if self.correlated else 1

    @property
    def _copies(self) -> int:
        k, d = self.scale.shape
        return (k if self.shared else 1) * (d if self.sphere else 1)

    @property
    def extra_rows(self) -> Array:
        """At its mode, the prior acts as so many more rows in each component, (K,)."""
        return (self.df + self._block + 1) / self._copies

    @property
    def extra_scatter(self) -> Array:
        """That of those rows, (K, D, D)."""
        return _pooled(self.scale, self.sphere)[..., None] * np.eye(self.scale.shape[-1]) / self._copies

    def log_density(self, values: Array) -> Array:
        """NaN for a matrix that is not positive definite."""
        sds = np.sqrt(variances(values))
        correlations = np.nan_to_num(values / sds[..., None] / sds[..., None, :], posinf=0, neginf=0)
        eigenvalues, vectors = np.linalg.eigh(correlations)
        precisions = np.matvec(vectors**2, 1 / eigenvalues) / sds**2
        logs = np.log(eigenvalues) + 2 * np.log(sds)
        return -(self.extra_rows[:, None] * logs + variances(self.extra_scatter) * precisions) / 2

    def fault(self, setting: str) -> str | None:
        value = self.settings[setting]
        if self.shared and (value != value[0]).any():
            return SHARED
        return unless_above(self._block - 1 if setting == "df" else 0, value)


def _pooled(scale: Array, sphere: tuple[float, ...] | None) -> Array:
    return (scale / sphere).mean(-1, keepdims=True) * sphere if sphere else scale


def around(columns: Array, counts: Array) -> Normal:
    """The default prior of a location in each of (columns, rows): its mean, give or take twice its sd."""
    centres, spreads = np.transpose([_moments(column, counts) for column in columns])
    return Normal(centres, 2 * np.sqrt(spreads))


def _moments(column: Array, counts: Array) -> tuple[float, float]:
    seen = np.isfinite(column)
    centre = np.average(column[seen], weights=counts[seen])
    return centre, np.average((column[seen] - centre) ** 2, weights=counts[seen])


def default_scale(column: Array, counts: Array, d: int, k: int) -> float:
    """ψ = max(0.025 d v, m h² / 12), for the largest tie m and the least gap h, which keeps spikes off ties.

    v is the column's variance, but at most 20 times the variance that is left within the pieces after cutting it
    at its K - 1 widest gaps: the distance between far groups says nothing about their widths.
    """
    seen, (centre, variance) = np.isfinite(column), _moments(column, counts)
    x, inverse = np.unique(column[seen] - centre, return_inverse=True)
    ties, gaps = np.bincount(inverse, counts[seen]), np.diff(x)
    if len(x) > k:
        cuts = np.sort(np.argsort(-gaps, kind="stable")[: k - 1])
        piece = np.searchsorted(cuts, np.arange(len(x)))
        piece_means = np.bincount(piece, ties * x) / np.bincount(piece, ties)
        variance = min(variance, _WITHIN_TO_TOTAL * np.average((x - piece_means[piece]) ** 2, weights=ties))
    return max(_SCALE_SHARE * d * variance, _of_ties(ties, gaps))


def scale_of_ties(column: Array, counts: Array) -> float:
    """The second of those alone."""
    x, inverse = np.unique(column, return_inverse=True)
    return _of_ties(np.bincount(inverse, counts), np.diff(x)) if len(x) > 1 else 0.0


def _of_ties(ties: Array, gaps: Array) -> float:
    return ties.max() * gaps.min() ** 2 / 12
