"""Putting components in order, and matching one fit's components to another's."""

import numpy as np

from em.arrays import Array
from em.data.rows import Data
from em.engine.step import memberships
from em.errors import unknown
from em.model.mixture import Model


def ordering_keys(model: Model, point: Array, order_by: str | None) -> Array:
    """What components are sorted by, (..., K): by default the first entry of the first parameter that can vary.

    `order_by` names a parameter (`p`, `means`) or one entry of it (`means:waiting`); a leading minus sign reverses it.
    """
    if order_by is None:
        first = next(parameter for parameter in model.family.layout if parameter.n_free)
        return point[..., model.slices[first.name].start]
    places: dict[str, int] = {}
    for parameter in model.layout:
        first, labels = model.slices[parameter.name].start, next(iter(parameter.axes.values()), ())
        stride = len(labels) + 1 if parameter.kind == "covariance" else 1
        places |= {parameter.name: first} | {f"{parameter.name}:{a}": first + i * stride for i, a in enumerate(labels)}
    if (name := order_by.removeprefix("-")) not in places:
        raise unknown("parameter to order by", name, places)
    return point[..., places[name]] * (1 if name == order_by else -1)


def ordering(model: Model, point: Array, order_by: str | None = None, groups: Array | None = None) -> Array:
    """The permutation that sorts the components, moving each only among those it is exchangeable with."""
    order, keys = np.arange(model.k), ordering_keys(model, point, order_by)
    groups = model.groups if groups is None else groups
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        order[members] = members[np.argsort(keys[members], kind="stable")]
    return order


def match(model: Model, data: Data, reference: Array, other: Array, groups: Array | None = None) -> Array:
    """The permutation such that `other[permutation]` shares the rows out most like `reference`."""
    from scipy.optimize import linear_sum_assignment

    ours, theirs = np.nan_to_num(memberships(model.family, model.unpack(np.array([reference, other])), data.block())[0])
    overlap = (np.sqrt(ours) * data.multiplicities) @ np.sqrt(theirs).T
    groups = model.groups if groups is None else groups
    return linear_sum_assignment(np.where(groups[:, None] == groups, -overlap, np.inf))[1]
