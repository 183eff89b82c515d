"""Whether draws follow PyMC's density p, by Stein's identity: E[f' + f ∂log p] = 0 for any bounded, smooth f.

The Gibbs kernels have arithmetic of their own, and none of their moves is accepted against p.
"""

import numpy as np

from bayes.arrays import Array

MOST_ERRORS = 6.0
"""Right draws pass this about once in a million coordinates. It finds a shift of a tenth of an sd in 4,000 draws."""
_BATCHES = 20  # of a chain, whose means give the Monte Carlo error
_LEAST_SPREAD = 0.3  # of a term: under a sparse prior, nearly all of it comes from draws too rare to be seen


@np.errstate(all="ignore")
def discrepancy(vectors: Array, gradients: Array) -> float:
    """The largest mean, in Monte Carlo errors, for f = 1 and f = tanh of each coordinate; both (chain, draw, size).

    The first tests the draws' location, and the second their spread.
    """
    lower, centre, upper = np.quantile(vectors, [0.16, 0.5, 0.84], axis=1, keepdims=True)
    unit = (upper - lower) / 2
    f = np.tanh((vectors - centre) / unit)
    terms = np.concatenate([gradients, f * gradients + (1 - f**2) / unit], axis=-1)
    terms[~np.isfinite(terms)] = 0.0
    chains, draws, _ = terms.shape
    means = np.concatenate([batch.mean(1) for batch in np.array_split(terms, min(_BATCHES, draws), axis=1)])
    error = np.sqrt(means.var(0, ddof=1) / len(means) + _LEAST_SPREAD**2 / (chains * draws))
    return float((np.abs(means.mean(0)) / error).max())
