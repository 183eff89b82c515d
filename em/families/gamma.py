"""Positive amounts: log f(x) = shape × log(shape x / mean) - shape x / mean - log x - log Γ(shape)."""

from dataclasses import dataclass

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Block, Data
from em.families.amounts import Amounts
from em.families.log_gammas import stirling_remainder
from em.model import priors, wishart
from em.model.parameters import Positive
from em.names import FamilyName

_NEWTON_STEPS = 4  # from an approximation that is within 2%
_TIED = 1e-14  # half a squared coefficient of variation that is only rounding
_LARGE = 1e3  # beyond this shape, three terms of a series have more digits than a difference


@dataclass(frozen=True)
class Gamma(Amounts):
    """One column of positive amounts. Parameters: `mean` and `shape` (K); the variance is mean² / shape."""

    name = FamilyName.GAMMA
    parameters = (Positive("mean"), Positive("shape"))

    def log_density(self, x: Array, mean: Array, shape: Array) -> Array:
        at_mean = np.log(shape / (2 * np.pi)) / 2 - stirling_remainder(shape)
        return at_mean - shape * _deviance(x, mean) - np.log(x)

    def simulate(self, rng: np.random.Generator, size: int, mean: float, shape: float) -> Array:
        return np.maximum(rng.gamma(shape, mean / shape, size), np.finfo(float).tiny)

    def statistics(self, parameters: Parameters, block: Block, responsibilities: Array) -> Parameters:
        x = block.column(0)
        deviance = np.vecdot(responsibilities, _deviance(x, parameters["mean"][..., None]))
        return {"total": responsibilities @ x, "deviance": deviance}

    def maximise(self, parameters: Parameters, statistics: Parameters, fixed: Parameters) -> Parameters:
        centroid, held = statistics["total"] / statistics["size"], fixed.get("mean", np.array(np.nan))
        mean = np.where(np.isnan(held), centroid, held)
        within = statistics["deviance"] / statistics["size"] - _deviance(centroid, parameters["mean"])
        return {"mean": mean, "shape": _shape_with(within + _deviance(centroid, mean))}

    def score(self, parameters: Parameters, statistics: Parameters) -> Parameters:
        mean, shape, size = parameters["mean"], parameters["shape"], statistics["size"]
        return {
            "mean": shape * (statistics["total"] / mean - size) / mean,
            "shape": size * _mean_deviance(shape) - statistics["deviance"],
        }

    def neutral(self, data: Data) -> Parameters:
        x = data.values[0]
        return {"mean": x.mean(), "shape": _shape_with(_deviance(x, x.mean()).mean(0))}

    def priors(self, data: Data, k: int) -> dict[str, priors.Distribution]:
        """The shape is about the precision of log x, and gets the prior that a Gaussian's precision would."""
        logs, counts = np.log(data.values), data.multiplicities
        location, scale = wishart.around(logs, counts), wishart.default_scale(logs[0], counts, 1, k)
        return {"mean": priors.LogNormal(location.mean[0], location.sd[0]), "shape": priors.Gamma(1, scale / 2)}

    def spread(self, parameters: Parameters) -> Array:
        return (parameters["mean"] ** 2 / parameters["shape"])[..., None, None]

    def overall(self, parameters: Parameters) -> dict[str, Array]:
        return {"overall mean": (parameters["weights"] * parameters["mean"]).sum(-1)}


def _deviance(x: Array, mean: Array) -> Array:
    """Half of it, for a shape of 1."""
    return x / mean - 1 - (np.log(x) - np.log(mean))


def _mean_deviance(shape: Array) -> Array:
    from scipy.special import digamma

    return np.where(
        shape > _LARGE, (1 / 2 + (1 / 12 - 1 / 120 / shape**2) / shape) / shape, np.log(shape) - digamma(shape)
    )


@np.errstate(all="ignore")
def _shape_with(deviance: Array) -> Array:
    """The shape that has this mean deviance, by Newton's method on its reciprocal (Minka 2002)."""
    from scipy.special import polygamma

    is_tied, deviance = deviance < _TIED, np.maximum(deviance, _TIED)
    shape = (3 - deviance + np.sqrt((deviance - 3) ** 2 + 24 * deviance)) / (12 * deviance)
    for _ in range(_NEWTON_STEPS):
        slope = np.where(shape > _LARGE, 1 / 2, shape**2 * polygamma(1, shape) - shape)
        shape = 1 / (1 / shape + (deviance - _mean_deviance(shape)) / slope)
    return np.where(is_tied, np.inf, shape)
