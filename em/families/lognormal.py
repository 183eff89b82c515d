"""Positive amounts whose logarithms are normal: log f(x) = log Normal(log x; log_mean, log_sd) - log x."""

from dataclasses import dataclass

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Block, Data
from em.families.amounts import Amounts
from em.model import priors, wishart
from em.model.parameters import Positive, Real
from em.names import FamilyName

_QUARTILE = 0.6745  # of a standard normal


@dataclass(frozen=True)
class LogNormal(Amounts):
    """One column of positive amounts. Parameters: `log_mean` and `log_sd` (K), the mean and the sd of log x."""

    name = FamilyName.LOGNORMAL
    parameters = (Real("log_mean"), Positive("log_sd"))

    def log_density(self, x: Array, log_mean: Array, log_sd: Array) -> Array:
        return -(((np.log(x) - log_mean) / log_sd) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * log_sd) - np.log(x)

    def simulate(self, rng: np.random.Generator, size: int, log_mean: float, log_sd: float) -> Array:
        return rng.lognormal(log_mean, log_sd, size)

    def statistics(self, parameters: Parameters, block: Block, responsibilities: Array) -> Parameters:
        gaps = np.log(block.column(0)) - parameters["log_mean"][..., None]
        return {"sum": np.vecdot(responsibilities, gaps), "squares": np.vecdot(responsibilities, gaps**2)}

    def maximise(self, parameters: Parameters, statistics: Parameters, fixed: Parameters) -> Parameters:
        to_centroid = statistics["sum"] / statistics["size"]
        centroid = parameters["log_mean"] + to_centroid
        within = np.maximum(statistics["squares"] / statistics["size"] - to_centroid**2, 0)
        off_centre = np.nan_to_num(centroid - fixed.get("log_mean", np.nan))
        return {"log_mean": centroid, "log_sd": np.sqrt(within + off_centre**2)}

    def score(self, parameters: Parameters, statistics: Parameters) -> Parameters:
        sd = parameters["log_sd"]
        return {
            "log_mean": statistics["sum"] / sd**2,
            "log_sd": (statistics["squares"] / sd**2 - statistics["size"]) / sd,
        }

    def neutral(self, data: Data) -> Parameters:
        return {"log_mean": np.log(data.values[0]).mean(0), "log_sd": np.log(data.values[0]).std(0)}

    def priors(self, data: Data, k: int) -> dict[str, priors.Distribution]:
        """Those of a Gaussian on log x."""
        logs, counts = np.log(data.values), data.multiplicities
        location, scale = wishart.around(logs, counts), wishart.default_scale(logs[0], counts, 1, k)
        return {"log_mean": priors.Normal(location.mean[0], location.sd[0]), "log_sd": priors.InverseChi(2, scale)}

    def spread(self, parameters: Parameters) -> Array:
        """From the quartiles, since the variance rests on the far tail."""
        half_range = np.exp(parameters["log_mean"]) * np.sinh(_QUARTILE * parameters["log_sd"])
        return (half_range / _QUARTILE)[..., None, None] ** 2

    def overall(self, parameters: Parameters) -> dict[str, Array]:
        return {"overall mean of log": (parameters["weights"] * parameters["log_mean"]).sum(-1)}
