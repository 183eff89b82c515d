"""Putting components in the order of one of their parameters."""

import numpy as np

from em.arrays import Array
from em.errors import unknown
from em.model.covariance import Covariance, variances
from em.model.mixture import Model


def ordering_keys(model: Model, points: Array, order_by: str | None) -> Array:
    """What components are sorted by, (..., K): by default the first entry of the first parameter that can vary.

    `order_by` names a parameter (`p`, `means`) or one entry of it (`means:waiting`); a leading minus sign reverses it.
    """
    if order_by is None:
        order_by = next(parameter.name for parameter in model.family.parameters if parameter.n_free)
    parameters, keys = model.unpack(points), {}
    for parameter in model.layout:
        values = parameters[parameter.name]
        keys[parameter.name] = parameter.sort_key(values)
        by_label = variances(values) if isinstance(parameter, Covariance) else values
        for i, label in enumerate(next(iter(parameter.axes.values()), ())):
            keys[f"{parameter.name}:{label}"] = by_label[..., i]
    if (name := order_by.removeprefix("-")) not in keys:
        raise unknown("parameter to order by", name, keys)
    return keys[name] if name == order_by else -keys[name]


def ordering(model: Model, point: Array, order_by: str | None = None, groups: Array | None = None) -> Array:
    """The permutation that sorts the components, moving each only among those it is exchangeable with."""
    order, keys = np.arange(model.k), ordering_keys(model, point, order_by)
    groups = model.groups if groups is None else groups
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        order[members] = members[np.argsort(keys[members], kind="stable")]
    return order
