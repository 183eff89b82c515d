"""Waiting times: log f(x) = log(rate) - rate x."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from em import limits
from em.arrays import Array, Parameters
from em.data import cells
from em.data.rows import Block, Data
from em.errors import InputError
from em.families import grid, linear
from em.model.family import Family
from em.model.parameters import Positive
from em.model.priors import Distribution, Gamma, Prior
from em.names import FamilyName


@dataclass(frozen=True)
class Exponential(Family):
    """One column of waiting times. Parameter: `rate` (K), one over each component's mean."""

    name = FamilyName.EXPONENTIAL
    parameters = (Positive("rate"),)
    discrete = False

    def encode(self, table: Mapping[str, Array]) -> Array:
        return cells.non_negative(table[self.columns[0]], self.columns[0])[None]

    def check(self, data: Data) -> None:
        if data.values.max() < 1 / limits.MAGNITUDE:
            raise InputError("every waiting time is zero, or too near it to square", column=self.columns[0])

    def neutral(self, data: Data) -> Parameters:
        return {"rate": 1 / data.values[0].mean()}

    def block_log_density(self, parameters: Parameters, block: Block) -> Array:
        return linear.combine(block, [-parameters["rate"]], np.log(parameters["rate"]))

    def statistics(self, parameters: Parameters, block: Block, responsibilities: Array) -> Parameters:
        return {"time": linear.field_sums(block, responsibilities, 1)[0]}

    def maximise(self, parameters: Parameters, statistics: Parameters, fixed: Parameters) -> Parameters:
        return {"rate": statistics["size"] / statistics["time"]}

    def score(self, parameters: Parameters, statistics: Parameters) -> Parameters:
        return {"rate": statistics["size"] / parameters["rate"] - statistics["time"]}

    def priors(self, data: Data, k: int) -> dict[str, Distribution]:
        """Worth one event in a short time: the lower quartile of the waits, so that a fast group is not slowed."""
        waits = data.values[0]
        short = np.quantile(waits, 0.25, weights=data.multiplicities * (waits > 0), method="inverted_cdf")
        return {"rate": Gamma(shape=1, rate=short)}

    def with_prior(self, statistics: Parameters, prior: Prior) -> Parameters:
        gamma = prior.settings["rate"]
        return {"size": statistics["size"] + (gamma["shape"] - 1), "time": statistics["time"] + gamma["rate"]}

    def simulate_like(self, component: Parameters, like: Array, rng: np.random.Generator) -> Array:
        return rng.exponential(1 / component["rate"], like.shape)

    def overall(self, parameters: Parameters) -> dict[str, Array]:
        return {"overall mean": (parameters["weights"] / parameters["rate"]).sum(-1)}

    def overlooked(self, parameters: Parameters, data: Data, most: int, rng: np.random.Generator) -> list[Parameters]:
        waits = data.values[0][data.values[0] > 0]
        rates = 1 / np.geomspace(waits.min(), waits.max(), grid.GRID_POINTS)
        return grid.best_on_grid(self, parameters, data, rates, most)

    def spread(self, parameters: Parameters) -> Array:
        return parameters["rate"][..., None, None] ** -2.0
