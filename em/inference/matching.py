"""Which component of one point is which of another: the two that overlap most in the rows that they hold."""

import numpy as np

from em.arrays import Array
from em.data.rows import Data
from em.engine.passes import responsibilities
from em.model.mixture import Model


def match(model: Model, data: Data, reference: Array, other: Array, groups: Array | None = None) -> Array:
    """The permutation such that `other[permutation]` shares the rows out most like `reference`.

    The overlap of two components is Σ count × √(r r') over the rows.
    """
    from scipy.optimize import linear_sum_assignment  # a plain fit does not wait for SciPy

    groups = model.groups if groups is None else groups
    ours, theirs = (np.sqrt(responsibilities(model, point[None], data)[0]) for point in (reference, other))
    overlaps = (ours * data.multiplicities) @ theirs.T
    return linear_sum_assignment(np.where(groups[:, None] == groups, -overlaps, np.inf))[1]
