"""mean ~ Gamma; shape ~ LogNormal; x ~ NegativeBinomial(mean, shape)."""

from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes.arrays import Array, Named, Tensor
from bayes.families.bound import BoundFamily, Observed, all_rows
from bayes.families.limits import up_to_a_limit
from bayes.families.log_gammas import log_gamma_excess
from bayes.family import Family
from bayes.priors import Gamma, LogNormal, Prior

_HUGE = 1e15
_LEAST_EXCESS = 0.1  # of a Poisson's variance: a start keeps a shape that the gradient can act on


@dataclass(frozen=True)
class NegativeBinomial(Family):
    def priors(self, x: Array) -> dict[str, Prior]:
        return {"mean": Gamma(), "shape": LogNormal()}

    def component(self, mean: Tensor, shape: Tensor) -> Tensor:
        """At a mean of 0 it is a Poisson too, and PyMC's own has no density."""
        return up_to_a_limit(_usual, pm.Poisson.dist, pt.where(mean > 0, shape, _HUGE), mean, signature="(),()->()")


def _usual(shape: Tensor, mean: Tensor, size: Tensor) -> Tensor:
    return pm.NegativeBinomial.dist(mu=mean, alpha=shape, size=size)


class BoundNegativeBinomial(BoundFamily[NegativeBinomial]):
    def observed(self, values: Array) -> list[Observed]:
        return all_rows(values.ravel().astype(np.int64))

    def log_density(self, parameters: dict[str, Tensor], x: Tensor, known: dict[str, Tensor]) -> Tensor:
        """A Poisson's and what is added to it, so that an ascent can follow the shape to infinity."""
        mean, shape = parameters["mean"][:, None], parameters["shape"][:, None]
        added = log_gamma_excess(shape, x) + mean - (shape + x) * pt.log1p(mean / shape)
        return pm.logp(pm.Poisson.dist(mean), x) + added

    def coordinates(self, parameters: Named, margin: float) -> Named:
        return {"mean": np.log(np.maximum(parameters["mean"], margin)), "shape": np.log(parameters["shape"])}

    def positions(self) -> Array:
        return np.hstack([np.sqrt(self.values), np.log1p(self.values)])

    def summarise(self, counts: Array, prior_rows: float, near: Named | None) -> Named:
        """By moments."""
        x, counts = self.values.ravel(), counts + prior_rows * self.counts / self.counts.sum()
        mean = (counts @ x + prior_rows) / counts.sum(1)
        variance = np.vecdot(counts, (x - mean[:, None]) ** 2) / counts.sum(1)
        return {"mean": mean, "shape": mean**2 / np.maximum(variance - mean, _LEAST_EXCESS * mean)}
