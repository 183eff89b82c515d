"""Putting components in order, and matching one fit's components to another's."""

import numpy as np

from em.arrays import Array
from em.data import Data
from em.model import Model
from em.step import memberships


def order_by(model: Model, keys: Array) -> Array:
    """The permutation that sorts by `keys`, (K,), moving a component only among those it is exchangeable with."""
    order = np.arange(model.k)
    for group in np.unique(model.groups):
        members = np.flatnonzero(model.groups == group)
        order[members] = members[np.argsort(keys[members], kind="stable")]
    return order


def standard_order(model: Model, point: Array) -> Array:
    """Ascending in the first entry of the family's first parameter."""
    return order_by(model, point[:, 1])


def match(model: Model, data: Data, reference: Array, other: Array, groups: Array | None = None) -> Array:
    """The permutation such that `other[permutation]` shares the rows out most like `reference`."""
    from scipy.optimize import linear_sum_assignment

    ours, theirs = np.nan_to_num(memberships(model.family, model.unpack(np.array([reference, other])), data.block())[0])
    overlap = (np.sqrt(ours) * data.multiplicities) @ np.sqrt(theirs).T
    groups = model.groups if groups is None else groups
    return linear_sum_assignment(np.where(groups[:, None] == groups, -overlap, np.inf))[1]
