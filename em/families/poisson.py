"""Counts: log f(x) = x log(rate) - rate - log(x!)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from em.arrays import Array, Parameters
from em.data import cells
from em.data.rows import Block, Data
from em.families import grid, linear
from em.model.family import Family
from em.model.parameters import Positive
from em.model.priors import Distribution, Gamma, Prior
from em.names import FamilyName

_ABOVE_ZERO = 0.1  # EM cannot move a rate of 0; this is small beside one count, and beside the sd of its square root


@dataclass(frozen=True)
class Counts(Family):
    """What the families of counts without a limit have in common. The second field is -log(x!)."""

    discrete = True

    def encode(self, table: Mapping[str, Array]) -> Array:
        x = cells.whole_numbers(table[self.columns[0]], self.columns[0])
        return np.stack([x, -linear.log_factorial(x)])

    def statistics(self, parameters: Parameters, block: Block, responsibilities: Array) -> Parameters:
        return {"events": linear.field_sums(block, responsibilities, 1)[0]}

    def features(self, values: Array) -> Array:
        return np.sqrt(values[:1])

    def constant(self, data: Data) -> float:
        return float(data.values[1] @ data.multiplicities)


@dataclass(frozen=True)
class Poisson(Counts):
    """One column of counts. Parameter: `rate` (K), each component's mean."""

    name = FamilyName.POISSON
    parameters = (Positive("rate"),)

    def neutral(self, data: Data) -> Parameters:
        return {"rate": data.values[0].mean() + _ABOVE_ZERO}

    def block_log_density(self, parameters: Parameters, block: Block) -> Array:
        return linear.combine(block, [np.log(parameters["rate"])], -parameters["rate"])

    def maximise(self, parameters: Parameters, statistics: Parameters, fixed: Parameters) -> Parameters:
        return {"rate": statistics["events"] / statistics["size"]}

    def score(self, parameters: Parameters, statistics: Parameters) -> Parameters:
        return {"rate": linear.ratio(statistics["events"], parameters["rate"]) - statistics["size"]}

    def priors(self, data: Data, k: int) -> dict[str, Distribution]:
        """An exponential whose mean is twice the root mean square, which a rare large group also raises."""
        mean = max(2 * np.sqrt(np.average(data.values[0] ** 2, weights=data.multiplicities)), 1.0)
        return {"rate": Gamma(shape=1, rate=1 / mean)}

    def with_prior(self, statistics: Parameters, prior: Prior) -> Parameters:
        gamma = prior.settings["rate"]
        return {"events": statistics["events"] + (gamma["shape"] - 1), "size": statistics["size"] + gamma["rate"]}

    def simulate_like(self, component: Parameters, like: Array, rng: np.random.Generator) -> Array:
        return self.encode({self.columns[0]: rng.poisson(component["rate"], like.shape[1])})

    def overlooked(self, parameters: Parameters, data: Data, most: int, rng: np.random.Generator) -> list[Parameters]:
        roots = np.linspace(np.sqrt(data.values[0].min()), np.sqrt(data.values[0].max()), grid.GRID_POINTS)
        return grid.best_on_grid(self, parameters, data, (roots + _ABOVE_ZERO) ** 2, most)

    def cumulative(self, parameters: Parameters, limits: Array, data: Data) -> Array:
        from scipy.stats import poisson

        return poisson.cdf(limits, parameters["rate"][..., None])

    def overall(self, parameters: Parameters) -> dict[str, Array]:
        return {"overall mean": (parameters["weights"] * parameters["rate"]).sum(-1)}
