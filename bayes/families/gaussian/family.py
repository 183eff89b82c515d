"""The Gaussian family's priors and component distribution."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes.arrays import Array, Tensor
from bayes.families.gaussian.covariances import InverseWishart, Structure
from bayes.families.gaussian.curved import CurvedInverseWishart
from bayes.families.independent import independent
from bayes.family import Family
from bayes.priors import Normal, Prior

_RIDGE = 1e-6  # of each variance, so that columns which depend on each other still have axes


@dataclass(frozen=True)
class Gaussian(Family):
    """`covariance` is one of mclust's names of three letters."""

    covariance: str = "VVV"
    units: Sequence[float] | None = None

    def structure(self, d: int) -> Structure:
        return Structure(self.covariance if d > 1 else self.covariance[0] * 3, d, self.units)

    def priors(self, x: Array, counts: Array | None = None) -> dict[str, Prior]:
        """A curved structure takes its coordinates from the rows."""
        values = x.reshape(len(x), -1)
        structure = self.structure(values.shape[1])
        if not structure.curved:
            return {"means": Normal((structure.d,)), "covariances": InverseWishart(structure)}
        centre, variances = moments(values, np.ones(len(x)) if counts is None else counts)
        overall = np.cov(np.nan_to_num(values - centre).T, aweights=counts, bias=True) + _RIDGE * np.diag(variances)
        return {"means": Normal((structure.d,)), "covariances": CurvedInverseWishart(structure, overall)}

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
        return pm.MvNormal.dist(*marginal(means, covariances, columns))


def marginal(means: Tensor, covariances: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
    """Of each row's columns, (rows, 1, cells), in each component."""
    own = pt.arange(means.shape[0])[:, None]
    return means[own, columns], covariances[own[..., None], columns[..., :, None], columns[..., None, :]]


def moments(values: Array, counts: Array) -> tuple[Array, Array]:
    """Each column's mean and variance over its observed cells."""
    centre, variances = np.empty((2, values.shape[1]))
    for j, column in enumerate(values.T):
        seen = np.isfinite(column)
        centre[j] = np.average(column[seen], weights=counts[seen])
        variances[j] = np.average((column[seen] - centre[j]) ** 2, weights=counts[seen])
    return centre, variances
