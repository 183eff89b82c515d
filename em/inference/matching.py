"""Which component of one point is which of another: the two that overlap most in the rows that they hold."""

import numpy as np

from em.arrays import Array
from em.data.rows import Data
from em.engine.passes import responsibilities
from em.model.mixture import Model

_CELLS_AT_ONCE = 2**21  # points × components × rows: 16 MB


def match(model: Model, data: Data, reference: Array, other: Array, groups: Array | None = None) -> Array:
    """The permutation such that `other[permutation]` shares the rows out most like `reference`."""
    groups = model.groups if groups is None else groups
    overlaps = _overlaps(model, data, reference[None], other[None])[0, 0]
    return _best_pairing(np.where(groups[:, None] == groups, overlaps, -np.inf))[1]


def nearest(model: Model, data: Data, references: Array, points: Array) -> Array:
    """For each of any batch of points, the index of the reference that it overlaps most, in the best labelling."""
    flat = points.reshape(-1, *points.shape[-2:])
    totals = []
    for batch in np.array_split(flat, 1 + len(flat) * model.k * data.size // _CELLS_AT_ONCE):
        pairs = _overlaps(model, data, references, batch).reshape(-1, model.k, model.k)
        totals += [overlaps[_best_pairing(overlaps)].sum() for overlaps in pairs]
    return np.reshape(totals, (*points.shape[:-2], len(references))).argmax(-1)


def _overlaps(model: Model, data: Data, references: Array, points: Array) -> Array:
    """Σ count × √(r r') over the rows, (points, references, the reference's component, the point's)."""
    ours, theirs = (np.sqrt(responsibilities(model, batch, data)) for batch in (references, points))
    return (ours * data.multiplicities) @ theirs[:, None].mT


def _best_pairing(overlaps: Array) -> tuple[Array, Array]:
    from scipy.optimize import linear_sum_assignment  # a plain fit does not wait for SciPy

    return linear_sum_assignment(-overlaps)
