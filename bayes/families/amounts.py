"""The families of positive amounts. Their statements are all that they need."""

from dataclasses import dataclass

import pymc as pm

from bayes import priors
from bayes.arrays import Array, Tensor
from bayes.family import Family


@dataclass(frozen=True)
class Gamma(Family):
    def priors(self, x: Array) -> dict[str, priors.Prior]:
        return {"mean": priors.LogNormal(), "shape": priors.Gamma()}

    def component(self, mean: Tensor, shape: Tensor) -> Tensor:
        return pm.Gamma.dist(shape, shape / mean)


@dataclass(frozen=True)
class LogNormal(Family):
    def priors(self, x: Array) -> dict[str, priors.Prior]:
        return {"log_mean": priors.Normal(), "log_sd": priors.InverseChi()}

    def component(self, log_mean: Tensor, log_sd: Tensor) -> Tensor:
        return pm.LogNormal.dist(log_mean, log_sd)
