"""Notions of distance between rows. Groups that one hides, another shows, and none depends on the data's units."""

import numpy as np

from em.arrays import Array
from em.data.rows import Data
from em.model.mixture import Model
from em.search.projections import splitting_directions

_MOST_FEATURES = 40  # beyond this, the leading principal components stand for them
_FEWEST_TO_HIDE = 3  # in fewer columns, random starts find any direction that splits the rows
_LEAST_EIGENVALUE = 1e-6  # so that whitening does not blow up a direction in which nothing varies
_CHANCES = (0.4, 0.35, 0.25)  # of the three views
_FEATURE_CUTS = (0, 0, 0.6, 1)  # half the starts see every feature, a quarter some, and a quarter only one
_TINY = 1e-300  # stands in for a divisor of 0


class Views:
    """The rows standardised; decorrelated as well; and along the directions that split them best."""

    def __init__(self, model: Model, data: Data, rng: np.random.Generator) -> None:
        counts = data.multiplicities
        standardised, whitened = _decorrelated(_standardised(model.family.features(data.values).T, counts), counts)
        splitting = standardised
        if model.covariance and (n_features := whitened.shape[1]) >= _FEWEST_TO_HIDE:
            directions = splitting_directions(whitened, counts, max(model.k - 1, 1), rng)
            splitting = whitened @ directions[:, np.arange(n_features) % directions.shape[1]]
        self._views = np.array([standardised, whitened, splitting])

    def random(self, n: int, rng: np.random.Generator) -> Array:
        """Positions of the rows for each of n starts, (n, rows, features): any view, in all its features or a few."""
        positions = self._views[rng.choice(len(self._views), n, p=_CHANCES)]
        lots = rng.random((n, 1, positions.shape[-1]))
        return positions * (lots >= lots.max(-1, keepdims=True) * rng.choice(_FEATURE_CUTS, (n, 1, 1)))


def _standardised(x: Array, counts: Array) -> Array:
    """Column by column, with a blank cell at the mean."""
    seen = counts[:, None] * np.isfinite(x)
    x = np.nan_to_num(x - np.nansum(seen * x, 0) / np.maximum(seen.sum(0), _TINY))
    x /= np.maximum(np.abs(x).max(0), _TINY)  # first, so that no square overflows
    return x / np.maximum(np.sqrt(counts @ x**2 / counts.sum()), _TINY)


def _decorrelated(x: Array, counts: Array) -> tuple[Array, Array]:
    """Standardised rows in at most _MOST_FEATURES features, and the same whitened."""
    eigenvalues, vectors = np.linalg.eigh((x.T * counts) @ x / counts.sum())
    sds = np.sqrt(np.maximum(eigenvalues, _LEAST_EIGENVALUE))
    vectors = vectors * np.where(vectors[0] < 0, -1, 1)  # the same signs on every machine
    if len(sds) > _MOST_FEATURES:
        x = x @ vectors[:, -_MOST_FEATURES:]
        return x, x / sds[-_MOST_FEATURES:]
    return x, x @ (vectors / sds) @ vectors.T
