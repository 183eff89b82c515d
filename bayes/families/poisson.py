"""rate ~ Gamma; x ~ Poisson(rate)."""

from dataclasses import dataclass

import numpy as np
import pymc as pm

from bayes.arrays import Array, Named, Tensor
from bayes.families.bound import BoundFamily, Observed, all_rows
from bayes.families.conjugate import of_rate
from bayes.family import Family
from bayes.gibbs.sweeps import Conjugate
from bayes.priors import Gamma, Prior


@dataclass(frozen=True)
class Poisson(Family):
    def priors(self, x: Array) -> dict[str, Prior]:
        return {"rate": Gamma()}

    def component(self, rate: Tensor) -> Tensor:
        return pm.Poisson.dist(rate)


class BoundPoisson(BoundFamily[Poisson]):
    def observed(self, values: Array) -> list[Observed]:
        return all_rows(values.ravel().astype(np.int64))

    def coordinates(self, parameters: Named, margin: float) -> Named:
        return {"rate": np.log(np.maximum(parameters["rate"], margin))}

    def conjugate(self, places: Named, free: Array) -> Conjugate:
        events, prior = self.values.ravel(), self.priors["rate"].settings
        return of_rate(events, np.ones(len(events)), prior, self.held["rate"], places["rate"], self.counts)

    def positions(self) -> Array:
        return np.sqrt(self.values)

    def summarise(self, counts: Array, prior_rows: float, near: Named | None) -> Named:
        prior = self.priors["rate"].settings
        events = counts @ self.values.ravel() + prior_rows * prior["shape"]
        return {"rate": events / (counts.sum(1) + prior_rows * prior["rate"])}
