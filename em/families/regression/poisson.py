"""Poisson regression: the logarithm of the rate is the linear predictor."""

from dataclasses import dataclass

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Block, Data
from em.families.regression.family import Regression
from em.model.priors import Distribution
from em.names import FamilyName

_HIGHEST = 300.0  # a linear predictor; no row can be held there, and squares of the rate stay finite
_HALF_AN_EVENT = 0.5  # gives a count of 0 a logarithm


@dataclass(frozen=True)
class PoissonRegression(Regression):
    name = FamilyName.POISSON
    kind = "Poisson"
    discrete = True

    def mean(self, linear_predictor: Array) -> Array:
        return np.exp(np.minimum(linear_predictor, _HIGHEST))

    def linked(self, values: Array) -> Array:
        return np.log(values[0] + _HALF_AN_EVENT)

    def draw(self, component: Parameters, mean: Array, like: Array, rng: np.random.Generator) -> Array:
        return self.response.simulate_like({"rate": mean}, like, rng)

    def block_log_density(self, parameters: Parameters, block: Block) -> Array:
        found = self.linear_predictor(parameters, block)
        rates = np.exp(found)
        found *= block.column(0)
        found -= rates
        found += block.column(1)
        return found

    def statistics(self, parameters: Parameters, block: Block, responsibilities: Array) -> Parameters:
        expected = self.mean(self.linear_predictor(parameters, block))
        expected *= responsibilities
        excess = responsibilities * block.column(0)
        excess -= expected
        return self.newton_sums(block, excess, expected)

    def _level(self, data: Data) -> float:
        """The log of the events for each unit of exposure."""
        log_exposure = np.logaddexp.reduce(self.offsets(data.values) + np.log(data.multiplicities))
        return float(np.log(data.values[0] @ data.multiplicities + _HALF_AN_EVENT) - log_exposure)

    def neutral(self, data: Data) -> Parameters:
        return {"coefficients": self.flat_at(self._level(data))}

    def priors(self, data: Data, k: int) -> dict[str, Distribution]:
        return {"coefficients": self.prior_around(self._level(data))}
