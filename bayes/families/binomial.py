"""p ~ Beta; successes ~ Binomial(trials, p). The fields are successes and trials."""

from typing import Any

import numpy as np
import pymc as pm
from scipy.special import logit

from bayes.arrays import Array, Named
from bayes.families.base import Components, Family, Symbol, or_held
from bayes.priors import Prior


class Binomial(Family):
    name = "binomial"

    @staticmethod
    def build(variant: Any, symbol: Symbol) -> Components:
        p = or_held(pm.Beta("p", symbol("alpha", 1), symbol("beta", 1)), symbol("held", 1))
        return Components(
            pm.logp(pm.Binomial.dist(symbol("n", 1, "int64"), p[:, None]), symbol("x", 1, "int64")), {"p": p}
        )

    def default_priors(self, k: int) -> dict[str, Prior]:
        return {"p": Prior("Beta", {"alpha": np.ones(k), "beta": np.ones(k)})}

    def rows(self, values: Array) -> Named:
        return {"x": values[:, 0], "n": values[:, 1]}

    def inputs(self, priors: dict[str, Prior], fixed: Named) -> Named:
        return priors["p"].settings | {"held": fixed["p"]}

    def coordinates(self, parameters: Named, priors: dict[str, Prior], margin: float) -> Named:
        return {"p": logit(np.clip(parameters["p"], margin, 1 - margin))}

    def summarise(self, shares: Array, priors: dict[str, Prior], prior_rows: float) -> Named:
        successes, trials = (shares @ self.values).T
        return {"p": (successes + prior_rows / 2) / (trials + prior_rows)}

    def positions(self) -> Array:
        return self.values[:, :1] / self.values[:, 1:]
