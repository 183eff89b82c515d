"""Does a variable still vary with the labelling?

R-hat cannot tell: chains that switch labels often agree with each other on a meaningless mixture of values.
"""

import numpy as np
from arviz_stats.base import array_stats
from scipy import stats

from comparisons.labels.diagnostics import varies
from comparisons.labels.permutations import inverse

_LEAST_SHARE = 0.02  # of the variance; a few ambiguous draws explain less
_FALSE_ALARM = 1e-6  # per variable, if the effective sample size were exact
_BLOCK = 256  # scalars at a time, which bounds the memory


def depends_on_labelling(values: np.ndarray, permutations: np.ndarray, *, within_chains: bool = False) -> bool:
    """Whether some scalar of values (chain, draw, ...) shifts or spreads with the component that holds some label.

    This is a one-way analysis of variance on normal scores, and on their sizes. The effective sample size of the
    residuals replaces the number of draws, so that slow mixing is not taken for dependence. With `within_chains`,
    differences between chains do not count.
    """
    chains, draws, k = permutations.shape
    holders = [np.unique(column, return_inverse=True)[1] for column in inverse(permutations).reshape(-1, k).T]
    holders = [classes for classes in holders if classes.any()]
    if not holders:
        return False
    scalars = values.reshape(chains * draws, -1)
    level = _FALSE_ALARM / max(1, 2 * k * scalars.shape[1])
    for start in range(0, scalars.shape[1], _BLOCK):
        scores = _scores(scalars[:, start : start + _BLOCK])
        if within_chains:
            scores -= scores.reshape(chains, draws, scores.shape[1]).mean(axis=1).repeat(draws, axis=0)
        if any(_differs(scores, classes, chains, level) for classes in holders):
            return True
    return False


def _scores(scalars: np.ndarray) -> np.ndarray:
    """Standardised normal scores and their absolute values, without the columns that vary by rounding or less."""
    x = scalars[:, np.isfinite(scalars).all(axis=0)].astype(float)
    x = x[:, varies(x)]
    z = stats.norm.ppf(stats.rankdata(x, axis=0) / (len(x) + 1))
    z = np.hstack([z, np.abs(z)])
    z = z[:, varies(z)]
    return (z - z.mean(axis=0)) / z.std(axis=0)


def _differs(scores: np.ndarray, classes: np.ndarray, chains: int, level: float) -> bool:
    members = classes == np.arange(classes.max() + 1)[:, None]
    means = members @ scores / members.sum(axis=1, keepdims=True)
    explained = members.mean(axis=1) @ means**2
    needed = stats.chi2.isf(level, len(means) - 1)
    for column in np.flatnonzero(explained > _LEAST_SHARE):
        residuals = (scores[:, column] - means[classes, column]).reshape(chains, -1)
        size = min(len(classes), float(array_stats.ess(residuals, method="mean")))
        if size * explained[column] > needed * residuals.var():
            return True
    return False
