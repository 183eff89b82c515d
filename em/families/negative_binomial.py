"""Counts that vary more than a Poisson's, whose rate is a gamma with this mean and shape."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Block, Data
from em.families.log_gammas import log_rising_ratio
from em.families.poisson import Counts, Poisson
from em.model import priors
from em.model.parameters import INFINITE, Positive, Shape
from em.names import FamilyName

_USUAL_SHAPE = 5.0


@dataclass(frozen=True)
class NegativeBinomial(Counts):
    """One column of counts. Parameters: `mean` and `shape` (K); the variance is mean + mean² / shape."""

    name = FamilyName.NEGATIVE_BINOMIAL
    parameters = (Positive("mean"), Shape("shape", limit="Poisson"))
    without_formula = ("shape",)

    def block_log_density(self, parameters: Parameters, block: Block) -> Array:
        x, mean, shape = block.column(0), parameters["mean"][..., None], parameters["shape"][..., None]
        of_mean = np.where(x > 0, x * np.log(mean), 0) - (shape + x) * np.log1p(mean / shape)
        return np.ascontiguousarray(of_mean + log_rising_ratio(shape, x) + block.column(1))

    def maximise(self, parameters: Parameters, statistics: Parameters, fixed: Parameters) -> Parameters:
        return {"mean": statistics["events"] / statistics["size"]}

    def score(self, parameters: Parameters, statistics: Parameters) -> Parameters:
        mean = parameters["mean"]
        return {"mean": Poisson().score({"rate": mean}, statistics)["rate"] / (1 + mean / parameters["shape"])}

    def simulate_like(self, component: Parameters, like: Array, rng: np.random.Generator) -> Array:
        rates = rng.gamma(component["shape"], component["mean"] / component["shape"], like.shape[1])
        return self.encode({self.columns[0]: rng.poisson(rates)})

    def held(self, fixed: Parameters, given: Mapping[str, Any]) -> Parameters:
        """A component of nothing but zeros has no shape to estimate."""
        shapes = fixed.get("shape", np.array(np.nan))
        only_zeros = (fixed.get("mean", np.array(np.nan)) == 0) & np.isnan(shapes)
        return fixed | {"shape": np.where(only_zeros, INFINITE, shapes)} if only_zeros.any() else fixed

    def neutral(self, data: Data) -> Parameters:
        return {"mean": Poisson().neutral(data)["rate"], "shape": np.array(_USUAL_SHAPE)}

    def priors(self, data: Data, k: int) -> dict[str, priors.Distribution]:
        """A Poisson's for the mean. The shape has its mode at 5, and may well be a hundred times that."""
        sd = 1.5
        shape = priors.LogNormal(np.log(_USUAL_SHAPE) + sd**2, sd)
        return {"mean": Poisson().priors(data, k)["rate"], "shape": shape}

    def cumulative(self, parameters: Parameters, limits: Array, data: Data) -> Array:
        from scipy.special import betaincc

        mean, shape = parameters["mean"][..., None], parameters["shape"][..., None]
        return np.where(limits >= 0, betaincc(np.floor(limits) + 1, shape, mean / (mean + shape)), 0)

    def overall(self, parameters: Parameters) -> dict[str, Array]:
        return {"overall mean": (parameters["weights"] * parameters["mean"]).sum(-1)}
