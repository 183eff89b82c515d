"""Standard errors at a maximum of a user's likelihood, from the observed information, and where there are none."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayes.arrays import Array
from bayes.ascent import Ascent
from bayes.optima import SAME
from bayes.twin import Target, Twin

_DIFFERENCE = 1e-3  # in standard errors
_FLAT = 0.5  # along its own axes a proper maximum has curvature 1, and a ridge or a boundary about 0
_MOVES = 0.1  # of its standard error; a quantity that moves less along the flat axes does so by their errors
_FAR = (9.0, 45.0)  # flat axes, which bring a logarithm back from a small value, or from the least
_KINK = 1e-4  # a fall over one difference along a flat axis: a hundred times that along a curved one
_LEAK = 1e-3  # of the fall one way; a flat axis is not measured so exactly that the other way shows none
_SATURATED = 1e-3  # of the way from the vector 0; what moves less along a whole flat axis is at an end of its range
_PROBE, _QUADRATIC = 0.05, 0.2  # so many standard errors out, the fall must be the quadratic's to within this share


@dataclass(frozen=True)
class Uncertainty:
    """Of each quantity. A standard error is NaN on a boundary, where undetermined, and everywhere if `rough`."""

    standard_errors: Array
    on_boundary: Array
    """At an end of its range, or on its way to infinity."""
    undetermined: Array
    rough: bool
    """Whether the maximum is no smooth peak, as at a Laplace's kink."""


@np.errstate(all="ignore")
def uncertainty(twin: Twin, vector: Array, quantities: Callable[[Array], Array]) -> Uncertainty:
    """`quantities` are functions of the vector. Their errors take those on a boundary as known."""
    target = twin.target("likelihood")
    scale = Ascent.of(twin, "likelihood").quadratic(vector).scale
    information = np.nan_to_num(-slopes(lambda own: target(own)[1] @ scale, vector, scale))
    curvatures, rotation = np.linalg.eigh((information + information.T) / 2)
    flat = curvatures < _FLAT
    flat_axes, axes = scale @ rotation[:, flat], scale @ rotation[:, ~flat] / np.sqrt(curvatures[~flat])

    errors = np.linalg.norm(slopes(quantities, vector, axes), axis=1)
    drifts = slopes(quantities, vector, flat_axes)
    lengths = np.linalg.norm(drifts, axis=1)
    loose = lengths >= _MOVES * errors
    saturated = lengths <= _SATURATED * np.abs(quantities(vector) - quantities(0 * vector))
    on_boundary = np.zeros(len(errors), bool)
    for i in np.flatnonzero(loose):
        direction = flat_axes @ drifts[i] / lengths[i]
        on_boundary[i] = saturated[i] or any(_falls_one_way(target, vector, far * direction) for far in _FAR)
    rough = not all(abs(_fall(target, vector, _PROBE * axis) / _PROBE**2 - 1) < _QUADRATIC for axis in axes.T)
    if rough or not all(_fall(target, vector, _DIFFERENCE * axis) < _KINK for axis in flat_axes.T):
        nowhere = np.zeros(len(errors), bool)
        return Uncertainty(np.full(len(errors), np.nan), nowhere, nowhere, rough=True)
    return Uncertainty(np.where(loose, np.nan, errors), on_boundary, loose & ~on_boundary, rough=False)


def slopes(function: Callable[[Array], Array], vector: Array, axes: Array) -> Array:
    """(outputs, axes), by central differences."""
    changes = [function(vector + step) - function(vector - step) for step in _DIFFERENCE * axes.T]
    return np.reshape(changes, (-1, len(function(vector)))).T / (2 * _DIFFERENCE)


def _falls_one_way(target: Target, vector: Array, move: Array) -> bool:
    """A straight ridge falls neither way, and a curved one both."""
    level, _ = target(vector)
    less, more = np.sort(np.nan_to_num([level - target(vector + sign * move)[0] for sign in (1, -1)], nan=np.inf))
    return bool(less < max(SAME, min(_LEAK * more, 1)) and more > SAME)


def _fall(target: Target, vector: Array, step: Array) -> float:
    """Both ways together."""
    return 2 * target(vector)[0] - target(vector + step)[0] - target(vector - step)[0]
