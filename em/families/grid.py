"""Where a further component would help most, for a family whose one parameter can be tried on a grid."""

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Data
from em.model.family import Family

GRID_POINTS = 30
"""Several for each component's own width, on data of any usual range."""
_WEIGHTS_TRIED = 8  # a start needs its weight only to within a factor of a few
_LARGEST_EXPONENT = 700  # whose exponential is still finite


@np.errstate(all="ignore")
def best_on_grid(family: Family, parameters: Parameters, data: Data, values: Array, most: int) -> list[Parameters]:
    """The components at the highest peaks, along the grid, of what one adds to the log-likelihood of a fit."""
    name, block = family.parameters[0].name, data.block()
    fitted = np.logaddexp.reduce(np.log(parameters["weights"])[:, None] + family.block_log_density(parameters, block))
    log_ratios = (family.block_log_density({name: np.array([value])}, block)[0] - fitted for value in values)
    weights, gains = np.transpose([_best_weight(row, data.multiplicities) for row in log_ratios])
    beside = np.pad(gains, 1, constant_values=-np.inf)
    peaks = np.flatnonzero((gains > beside[:-2]) & (gains >= beside[2:]))
    return [{"weights": weights[i], name: values[i]} for i in peaks[np.argsort(-gains[peaks])[:most]]]


def _best_weight(log_ratios: Array, counts: Array) -> tuple[float, float]:
    """The weight w, from half a row to half of them, with the greatest gain Σ log(1 - w + w ratio); and that gain."""
    ratios = np.exp(np.minimum(log_ratios, _LARGEST_EXPONENT))
    weights = np.geomspace(0.5 / max(counts.sum(), 1), 0.5, _WEIGHTS_TRIED)
    gains = [counts @ np.log1p(weight * (ratios - 1)) for weight in weights]
    return float(weights[np.argmax(gains)]), float(max(gains))
