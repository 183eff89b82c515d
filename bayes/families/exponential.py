"""rate ~ Gamma; x ~ Exponential(rate). The graph's unit of time is the data's mean."""

from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes.arrays import Array, Named
from bayes.families.base import Components, Family, Symbol
from bayes.priors import Prior


class Exponential(Family):
    name = "exponential"

    @cached_property
    def _unit(self) -> float:
        return self.mean_of(self.values[:, 0])

    @staticmethod
    def build(variant: Any, symbol: Symbol) -> Components:
        rate, unit = pm.Gamma("rate", symbol("shape", 1), symbol("exposure", 1)), symbol("unit", 0)
        log_density = pm.logp(pm.Exponential.dist(rate[:, None]), symbol("x", 1)) - pt.log(unit)
        return Components(log_density, {"rate": rate / unit})

    def default_priors(self, k: int) -> dict[str, Prior]:
        """Worth one event in a short time: the lower quartile of the waits, so that a fast group is not slowed."""
        positive = self.values[:, 0] > 0
        short = np.quantile(self.values[positive, 0], 0.25, weights=self.counts[positive], method="inverted_cdf")
        return {"rate": Prior("Gamma", {"shape": np.ones(k), "rate": np.full(k, short)})}

    def rows(self, values: Array) -> Named:
        return {"x": values[:, 0] / self._unit}

    def inputs(self, priors: dict[str, Prior], fixed: Named) -> Named:
        settings = priors["rate"].settings
        return {"shape": settings["shape"], "exposure": settings["rate"] / self._unit, "unit": np.array(self._unit)}

    def coordinates(self, parameters: Named, priors: dict[str, Prior], margin: float) -> Named:
        return {"rate": np.log(np.maximum(parameters["rate"] * self._unit, 1e-300))}

    def summarise(self, shares: Array, priors: dict[str, Prior], prior_rows: float) -> Named:
        events, time = (prior_rows * priors["rate"].settings[name] for name in ("shape", "rate"))
        return {"rate": (shares.sum(1) + events) / (shares @ self.values[:, 0] + time)}

    def positions(self) -> Array:
        return np.cbrt(self.values)
