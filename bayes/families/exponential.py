"""rate ~ Gamma; x ~ Exponential(rate)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pymc as pm

from bayes.arrays import Array, Named, Tensor
from bayes.families.bound import BoundFamily, Frame, Observed, all_rows
from bayes.families.conjugate import of_rate
from bayes.family import Family
from bayes.gibbs.sweeps import Conjugate
from bayes.priors import Gamma, Prior


@dataclass(frozen=True)
class Exponential(Family):
    def priors(self, x: Array) -> dict[str, Prior]:
        return {"rate": Gamma()}

    def component(self, rate: Tensor) -> Tensor:
        return pm.Exponential.dist(rate)


class BoundExponential(BoundFamily[Exponential]):
    """The coordinates' unit of time is the data's mean."""

    @cached_property
    def _mean(self) -> float:
        return float(np.average(self.values.ravel(), weights=self.counts))

    def observed(self, values: Array) -> list[Observed]:
        return all_rows(values.ravel())

    @property
    def frames(self) -> dict[str, Frame]:
        return {"rate": Frame(np.full(self.k, -np.log(self._mean)), np.ones(self.k))}

    def coordinates(self, parameters: Named, margin: float) -> Named:
        return {"rate": np.log(np.maximum(parameters["rate"] * self._mean, np.finfo(float).tiny))}

    def conjugate(self, places: Named, free: Array) -> Conjugate:
        waits, prior = self.values.ravel() / self._mean, self.priors["rate"].settings
        prior = prior | {"rate": prior["rate"] / self._mean}
        return of_rate(np.ones(len(waits)), waits, prior, self.held["rate"] * self._mean, places["rate"], self.counts)

    def positions(self) -> Array:
        return np.cbrt(self.values)

    def summarise(self, counts: Array, prior_rows: float, near: Named | None) -> Named:
        prior = self.priors["rate"].settings
        events = counts.sum(1) + prior_rows * prior["shape"]
        return {"rate": events / (counts @ self.values.ravel() + prior_rows * prior["rate"])}
