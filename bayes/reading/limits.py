"""How far the coordinates of a user's model can go before they stop acting, or rounding rules its density."""

from itertools import pairwise

import numpy as np

from bayes.arrays import Array
from bayes.named import flat
from bayes.reading.frame import Terms
from bayes.reading.model import UserModel
from bayes.reading.ranges import Ranges
from bayes.twin import Target

_OF_LOG_ODDS = 35.0  # beyond this a probability rounds to exactly 1
_OF_LOGARITHM = 200.0  # its exponential can still be squared
_PROBES = np.arange(2.0, 42.0, 2.0)  # up to 1e17 times a value, where adding 1 no longer changes it
_HAIR = 1e-7  # a step over which second differences are rounding alone
_NOISE, _RELATIVE_NOISE = 2e-5, 1e-9  # of a log-likelihood: far under the gap that tells two optima apart
_INERT, _OF_FIRST_EFFECT = 1e-2, 0.2  # a step of 1 that changes the terms by less, and by less than at first, is idle
_CURVED = 1e-6  # of a first difference; a smaller second one is rounding


def is_linear(model: UserModel, coordinates: Array) -> Array:
    """Which coordinates move the values in proportion, as a logarithm does not."""
    level, linear = flat(model.values(coordinates)), []
    for step in np.eye(len(coordinates)):
        up, down = flat(model.values(coordinates + step)), flat(model.values(coordinates + 2 * step))
        linear.append(np.abs(down - 2 * up + level).max() <= _CURVED * np.abs(up - level).max())
    return np.array(linear)


@np.errstate(all="ignore")
def limits(model: UserModel, ranges: Ranges, target: Target, initial: Array, pooled: Array) -> tuple[Array, Array]:
    """The least and greatest coordinates.

    A shape that runs to infinity, as a t's on normal rows, makes log-gammas cancel: their noise could pass for a gain.
    """
    n_bounds = _n_bounds(model, ranges)
    limit = np.select([n_bounds == 2, is_linear(model, initial)], [_OF_LOG_ODDS, np.inf], _OF_LOGARITHM)
    upper = limit.copy()
    for index in np.flatnonzero(n_bounds == 1).tolist():
        upper[index] = min(upper[index], _last_smooth(target, pooled, index, min(initial[index], pooled[index])))
    return -limit, upper


@np.errstate(all="ignore")
def active_range(model: UserModel, ranges: Ranges, terms: Terms, initial: Array, pooled: Array) -> tuple[Array, Array]:
    """The coordinates within which each bounded entry still acts on the rows, going out from its initial value.

    Beyond them a start is lost: no gradient brings a t's degrees of freedom back from a million.
    """
    lower, upper = np.full(len(initial), -np.inf), np.full(len(initial), np.inf)
    for index in np.flatnonzero(_n_bounds(model, ranges)).tolist():
        lower[index], upper[index] = (_last_active(terms, pooled, index, initial[index], sign) for sign in (-1, 1))
    return lower, upper


def _last_active(terms: Terms, coordinates: Array, index: int, first: float, sign: int) -> float:
    def at(coordinate: float) -> Array:
        point = coordinates.copy()
        point[index] = coordinate
        return terms(point)

    places = first + sign * np.arange(_OF_LOG_ODDS)
    effects = (np.linalg.norm(after - before) for before, after in pairwise(map(at, places)))
    least = min(_INERT, _OF_FIRST_EFFECT * next(effects))
    idle = (float(place) for place, effect in zip(places[1:], effects, strict=False) if effect < least)
    return next(idle, sign * np.inf)


def _n_bounds(model: UserModel, ranges: Ranges) -> Array:
    """Of each coordinate's own entry; 0 where it has none, as in a simplex."""
    n_bounds = np.zeros(len(model.owners))
    for name, variable in model.variables.items():
        if variable.shape == variable.coordinate_shape:
            n_bounds[model.owners == name] = np.isfinite([ranges.lower[name], ranges.upper[name]]).sum(0).ravel()
    return n_bounds


def _last_smooth(target: Target, coordinates: Array, index: int, first: float) -> float:
    point, last = coordinates.copy(), first
    for probe in first + _PROBES:
        values = []
        for hairs in range(4):
            point[index] = probe + hairs * _HAIR
            values.append(target(point)[0])
        if np.abs(np.diff(values, 2)).max() > _NOISE + _RELATIVE_NOISE * abs(values[0]):
            return float(last)
        last = probe
    return np.inf
