"""rate ~ Gamma; x ~ Poisson(rate)."""

from typing import Any

import numpy as np
import pymc as pm

from bayes.arrays import Array, Named
from bayes.families.base import Components, Family, Symbol, or_held
from bayes.priors import Prior


class Poisson(Family):
    name = "poisson"

    @staticmethod
    def build(variant: Any, symbol: Symbol) -> Components:
        rate = or_held(pm.Gamma("rate", symbol("shape", 1), symbol("prior_rate", 1)), symbol("held", 1))
        return Components(pm.logp(pm.Poisson.dist(rate[:, None]), symbol("x", 1, "int64")), {"rate": rate})

    def default_priors(self, k: int) -> dict[str, Prior]:
        """An exponential whose mean is twice the root mean square, which a rare large group also raises."""
        mean = 2 * max(np.sqrt(self.mean_of(self.values[:, 0] ** 2)), 0.5)
        return {"rate": Prior("Gamma", {"shape": np.ones(k), "rate": np.full(k, 1 / mean)})}

    def rows(self, values: Array) -> Named:
        return {"x": values[:, 0]}

    def inputs(self, priors: dict[str, Prior], fixed: Named) -> Named:
        settings = priors["rate"].settings
        return {"shape": settings["shape"], "prior_rate": settings["rate"], "held": fixed["rate"]}

    def coordinates(self, parameters: Named, priors: dict[str, Prior], margin: float) -> Named:
        return {"rate": np.log(np.maximum(parameters["rate"], margin))}

    def summarise(self, shares: Array, priors: dict[str, Prior], prior_rows: float) -> Named:
        events, rows = (prior_rows * priors["rate"].settings[name] for name in ("shape", "rate"))
        return {"rate": (shares @ self.values[:, 0] + events) / (shares.sum(1) + rows)}

    def positions(self) -> Array:
        return np.sqrt(self.values)
