"""The Gaussian family's priors and component distribution."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes.arrays import Array, Tensor
from bayes.families.gaussian.covariances import InverseWishart, Structure
from bayes.families.independent import independent
from bayes.family import Family
from bayes.priors import Normal, Prior

_SCALE_SHARE = 0.025  # of a column's variance; with less, a spike or an empty component can take the posterior
_WITHIN_TO_TOTAL = 20  # cutting groups that overlap leaves far more than a twentieth of the variance


@dataclass(frozen=True)
class Gaussian(Family):
    covariance: str = "full"
    units: Sequence[float] | None = None

    def structure(self, d: int) -> Structure:
        return Structure(self.covariance, d, self.units)

    def priors(self, x: Array, counts: Array | None = None, k: int = 1) -> dict[str, Prior]:
        """Ties matter to the covariances' prior, so it can take exact counts in place of repeated rows."""
        values = x.reshape(len(x), -1)
        counts = np.ones(len(x)) if counts is None else counts
        structure = self.structure(values.shape[1])
        centre, variances = moments(values, counts)
        scale = [
            _scale(column, counts, variance, structure.block, k)
            for column, variance in zip((values - centre).T, variances, strict=True)
        ]
        return {
            "means": Normal(mean=centre, sd=2 * np.sqrt(variances)),
            "covariances": InverseWishart(structure.block + 1, structure.pooled(np.array(scale)), structure),
        }

    def component(self, means: Tensor, covariances: Tensor, columns: Tensor = None) -> Tensor:
        """Rows with blanks give the `columns` that they do have, (rows, 1, cells), and get the marginal over those."""
        k, d = means.shape[0], means.type.shape[-1]
        if d == 1:
            return pm.Normal.dist(means.squeeze(-1), pt.sqrt(covariances.squeeze((-2, -1))))
        if columns is None:
            return pm.MvNormal.dist(means, covariances)
        own = pt.arange(k)[:, None]
        if not self.structure(d).correlated:
            sds = pt.sqrt(covariances[own, columns, columns])
            return independent(pm.Normal, means[own, columns], sds, signature="(d),(d)->(d)")
        marginal = covariances[own[..., None], columns[..., :, None], columns[..., None, :]]
        return pm.MvNormal.dist(means[own, columns], marginal)


def moments(values: Array, counts: Array) -> tuple[Array, Array]:
    """Each column's mean and variance over its observed cells."""
    centre, variances = np.empty((2, values.shape[1]))
    for j, column in enumerate(values.T):
        seen = np.isfinite(column)
        centre[j] = np.average(column[seen], weights=counts[seen])
        variances[j] = np.average((column[seen] - centre[j]) ** 2, weights=counts[seen])
    return centre, variances


def _scale(column: Array, counts: Array, variance: float, d: int, k: int) -> float:
    """ψ = max(0.025 d v, m h² / 12), for the largest tie m and the least gap h, which keeps spikes off ties.

    v is the column's variance, but at most 20 times the variance that is left within the pieces after cutting it
    at its K - 1 widest gaps: the distance between far groups says nothing about their widths.
    """
    seen = np.isfinite(column)
    x, inverse = np.unique(column[seen], return_inverse=True)
    ties, gaps = np.bincount(inverse, counts[seen]), np.diff(x)
    if len(x) > k:
        cuts = np.sort(np.argsort(-gaps, kind="stable")[: k - 1])
        piece = np.searchsorted(cuts, np.arange(len(x)))
        piece_means = np.bincount(piece, ties * x) / np.bincount(piece, ties)
        variance = min(variance, _WITHIN_TO_TOTAL * np.average((x - piece_means[piece]) ** 2, weights=ties))
    return max(_SCALE_SHARE * d * variance, ties.max() * gaps.min() ** 2 / 12)
