"""The ends of the ranges that a user's model gives its variables."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pytensor.tensor as pt

from bayes.arrays import Array, Named
from bayes.internals import is_simplex, new_model
from bayes.reading.model import UserModel
from bayes.twin import TOUCHING

_FAR = np.array([-2e3, -1e3, 1e3, 2e3])  # coordinates at which an exponential or a logistic has reached its end


@dataclass(frozen=True)
class Ranges:
    """`lower` and `upper` are infinite where there is no bound. A bound that is a variable is taken at one value."""

    lower: Named
    upper: Named
    simplices: tuple[str, ...]

    @classmethod
    def of(cls, model: UserModel, values: Named) -> Self:
        transforms = model.graphs.transforms
        simplices = tuple(rv.name for rv, transform in transforms.items() if is_simplex(transform))
        lower = {name: np.full(value.shape, 0.0 if name in simplices else -np.inf) for name, value in values.items()}
        upper = {name: np.full(value.shape, np.inf) for name, value in values.items()}
        for name, (furthest_down, down, up, furthest_up) in _at_far_coordinates(model, values).items():
            reached = (furthest_down == down) & (furthest_up == up)
            lower[name] = np.where(reached, np.minimum(down, up), -np.inf)
            upper[name] = np.where(reached, np.maximum(down, up), np.inf)
        return cls(lower, upper, simplices)

    @np.errstate(invalid="ignore")
    def off_bounds(self, values: Named, central: Named) -> Named:
        """With the entries that are on a bound moved a hair towards `central`, so that they have coordinates."""
        moved = {}
        for name, value in values.items():
            on_a_bound = np.isfinite(value) & ((value == self.lower[name]) | (value == self.upper[name]))
            moved[name] = value + TOUCHING * np.where(on_a_bound, central[name] - value, 0)
        return moved

    @np.errstate(invalid="ignore")
    def inside(self, values: Named, central: Named, margin: float) -> Named:
        """With every entry at least this share of the way from its bounds to `central`."""
        moved = {}
        for name, value in values.items():
            lowest, highest = (end[name] + margin * (central[name] - end[name]) for end in (self.lower, self.upper))
            moved[name] = np.fmin(np.fmax(value, lowest), highest)
        return moved | {name: _normalised(moved[name]) for name in self.simplices}


def _at_far_coordinates(model: UserModel, values: Named) -> Named:
    """(4, ...), for each variable whose transform works entry by entry."""
    by_entry = {rv: own for rv, own in model.graphs.transforms.items() if own is not None and own.ndim_supp == 0}
    with new_model():
        ends = [
            pt.stack([own.backward(pt.full(values[rv.name].shape, far), *rv.owner.inputs) for far in _FAR])
            for rv, own in by_entry.items()
        ]
        graphs = dict(zip([rv.name for rv in by_entry], model.graphs.at_values(ends), strict=True))
    return model.evaluator(graphs)(values)


def _normalised(proportions: Array) -> Array:
    return proportions / proportions.sum(-1, keepdims=True)
