"""Which mode a vector is nearest to, and in which labelling.

Two vectors are compared by how they share out some rows, and by those rows' log-likelihoods. For close ones, four
times the squared distance is that in standard errors, had the allocations been known.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from bayes.arrays import Array, Named
from bayes.ascent import Quadratic
from bayes.twin import Twin

_MOST_ROWS = 300  # enough to tell modes apart
_CELLS_AT_ONCE = 2**16  # so many stay in the processor's cache
_TAIL = 1e-3  # the weight of a term that never rounds to 0, and so orders even empty components
_LEAST_LOG = -1e100  # stands for log 0 and for what is undefined


class Rows:
    """Some of a twin's rows. Like a target, it has its own buffer."""

    def __init__(self, twin: Twin) -> None:
        self.twin = twin
        self.counts = twin.counts
        self._log_terms = twin.log_terms()

    @classmethod
    def of(cls, twin: Twin, rng: np.random.Generator) -> "Rows":
        return cls(twin.on_sample(_MOST_ROWS, rng) if len(twin.counts) > _MOST_ROWS else twin)

    def features(self, vector: Array) -> tuple[Array, Array]:
        """For each component, (K, rows), and for the whole mixture."""
        log_responsibilities, by_row = _shared_out(self._log_terms(vector))
        return np.exp(log_responsibilities / 2) + _TAIL / (1 - log_responsibilities), by_row / 2

    def label_free(self, vectors: Array) -> Named:
        """For (chain, draw, size): these rows' log-likelihood, and the least and greatest component's share of them."""
        log_likelihoods, sizes = [], []
        for chain in vectors:
            for some in np.array_split(chain, 1 + len(chain) * self.twin.k * len(self.counts) // _CELLS_AT_ONCE):
                log_responsibilities, by_row = _shared_out(np.array([self._log_terms(vector) for vector in some]))
                log_likelihoods.append(by_row @ self.counts)
                sizes.append(np.sort(np.exp(log_responsibilities) @ self.counts)[:, [0, -1]])
        lead = vectors.shape[:2]
        return {
            "log-likelihood": np.concatenate(log_likelihoods).reshape(lead),
            "sizes": np.concatenate(sizes).reshape(*lead, -1),
        }


def _shared_out(log_terms: Array) -> tuple[Array, Array]:
    """The logarithms of the responsibilities, (..., K, rows), and each row's log-likelihood."""
    log_terms = np.fmax(log_terms, _LEAST_LOG)
    gaps = log_terms - (top := log_terms.max(-2, keepdims=True))
    log_totals = np.log(np.exp(gaps).sum(-2, keepdims=True))
    return gaps - log_totals, (top + log_totals)[..., 0, :]


@dataclass(frozen=True)
class Place:
    mode: int
    order: Array
    """The vector's component for each of the mode's."""
    squared_distance: float


class Cells:
    """The space, cut up by the nearest of some peaks. Components are matched within their `groups`.

    Where none can change places the coordinates count too, since the rows may not tell two peaks apart.
    """

    def __init__(self, rows: Rows, peaks: Sequence[Quadratic], groups: Array) -> None:
        self._centres = centres = np.array([peak.vector for peak in peaks])
        shares, levels = map(np.array, zip(*map(rows.features, centres), strict=True))
        self._weighted, self._levels = shares * rows.counts, levels
        self._lengths = (self._weighted * shares).sum((1, 2))
        self._forbidden = np.where(groups[:, None] == groups, 0.0, np.inf)
        self._copies = rows.twin.copies
        has_one_vector = len(set(groups)) == len(groups) and not self._copies
        self._whiteners = np.linalg.inv([peak.scale for peak in peaks]) if has_one_vector else None

    def nearest_copy(self, vector: Array, mode: int) -> Array:
        """For a vector in the mode's labelling. The same object, if it has no nearer copy."""
        return self._copies.nearest(vector, self._centres[mode]) if self._copies else vector

    def place(self, rows: Rows, vector: Array) -> Place:
        """`rows` are those that the cells were made with, or a thread's own copy of them."""
        if len(self._centres) == 1 and self._whiteners is not None:
            return Place(0, np.arange(len(self._forbidden)), 0.0)
        shares, level = rows.features(vector)
        costs = self._forbidden - 2 * (self._weighted @ shares.T)
        distances = self._lengths + ((self._levels - level) ** 2 + (shares * shares).sum(0)) @ rows.counts
        if self._whiteners is not None:
            distances += np.log1p((np.matvec(self._whiteners, vector - self._centres) ** 2).sum(1))
        at_least = distances + costs.min(2).sum(1)
        nearest = Place(0, np.arange(len(shares)), np.inf)
        for mode in at_least.argsort().tolist():
            if not at_least[mode] < nearest.squared_distance:
                break
            pairs = linear_sum_assignment(costs[mode])
            if (distance := distances[mode] + costs[mode][pairs].sum()) < nearest.squared_distance:
                nearest = Place(mode, pairs[1], distance)
        return nearest
