"""The kinds of parameter. Each owns its axes, its constraint, and its map to and from unconstrained coordinates.

A *value* is (..., *shape) and its coordinates are (..., n_free). *Values* are those of all the components,
(..., K, *shape). A new kind needs only the two maps, and `n_free` if that is less than its size.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from em.arrays import Array, Parameters
from em.errors import InputError

INFINITE = 1e15
"""Stands for a shape's infinity, which JSON and differences cannot hold. No data tells the two apart."""
_AS_GOOD_AS_INFINITE = 1e10
_DIFFERENCE = 1e-5  # near the cube root of float64's precision, where a central difference is most exact
_PRINTED_ROUNDING = 0.0051  # an entry printed with two decimals is off by at most this much
_SUMS_TO_ONE = 1e-14  # to float64's precision; scaling such proportions would only change their last digits
_SMALL_PROPORTION = 1e-6  # below this, a proportion is as good as 0
_INWARD = 0.02  # far enough for EM's steps to show at once whether they lead back
_SMALL_RATE = 1e-12  # the same for a positive value, as a share of the greatest


@dataclass(frozen=True)
class Parameter(ABC):
    """A named parameter of each component. Users see a name such as `probs:colour` as `["probs"]["colour"]`."""

    name: str
    axes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each axis's name and labels; none for a single number."""
    labels: Mapping[tuple[int, ...], str] | None = None
    """The entries worth reporting, each with a label in which `{k}` stands for the component; by default all."""
    shared: bool = False
    """Whether all components have the same value."""

    stops_at_zero: ClassVar[bool] = False
    stops_at_one: ClassVar[bool] = False
    knows_its_scales: ClassVar[bool] = False
    has_units: ClassVar[bool] = False
    """Whether its coordinates may have any scale, which logarithms and log-odds cannot."""
    locates: ClassVar[bool] = False
    """Whether it only moves a component, and cannot narrow it."""
    derived: ClassVar[bool] = False
    """Whether it follows from the other parameters and the rows, and so is reported but not estimated."""
    curved: ClassVar[bool] = True
    """Whether a straight line through two valid values can break the constraint."""

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def n_free(self) -> int:
        """The number of coordinates of one value."""
        return self.size

    @property
    def n_own(self) -> int:
        """The free coordinates that a further component brings."""
        return self.count(np.ones(2, bool)) - self.count(np.ones(1, bool))

    @property
    def reported(self) -> Mapping[tuple[int, ...], str]:
        """The label of each entry that reports list."""
        if self.labels is not None:
            return self.labels
        axes = list(self.axes.values())
        return {
            index: " ".join([self.name + "[{k}]", *(axis[i] for axis, i in zip(axes, index, strict=True))])
            for index in np.ndindex(self.shape)
        }

    @property
    def ordinary(self) -> Array:
        """A valid value that is in no way extreme."""
        return self.from_coordinates(np.zeros(self.n_free))

    @abstractmethod
    def to_coordinates(self, value: Array) -> Array: ...

    @abstractmethod
    def from_coordinates(self, coordinates: Array) -> Array: ...

    def flattened(self, value: Array) -> Array:
        """A value with its own axes as one, (..., size)."""
        return value.reshape(*value.shape[: value.ndim - len(self.shape)], self.size)

    def tangents(self, value: Array) -> Array:
        """How the flattened value changes with each coordinate, (..., n_free, size)."""
        centre, moves = self.to_coordinates(value)[..., None, :], _DIFFERENCE * np.eye(self.n_free)
        change = self.from_coordinates(centre + moves) - self.from_coordinates(centre - moves)
        return self.flattened(change) / (2 * _DIFFERENCE)

    def gradient_from(self, value: Array, slopes: Array) -> Array:
        """The gradient by the value's entries that has these slopes along the coordinates, and none across them."""
        return np.matvec(np.linalg.pinv(np.nan_to_num(self.tangents(value))), slopes).reshape(value.shape)

    def along_constraint(self, value: Array, gradient: Array) -> Array:
        """The part of a gradient that a valid value can follow."""
        return self.gradient_from(value, np.matvec(self.tangents(value), self.flattened(gradient)))

    def constrained(self, values: Array, free: Array) -> Array:
        """Values that a move in a straight line may have spoilt, made valid. `free`, (K,), says which may change."""
        return self.from_coordinates(self.to_coordinates(values)) if self.curved else values

    def count(self, free: Array) -> int:
        """The number of free coordinates of all the components together."""
        return self.n_free * int(free.any() if self.shared else free.sum())

    def sort_key(self, values: Array) -> Array:
        """What components are put in order by, (..., K)."""
        return self.flattened(values)[..., 0]

    def moved_inward(self, values: Array, on_boundary: Array) -> Array:
        """With the entries that are on a boundary just inside, where the gradient can act on them."""
        return np.where(on_boundary, np.where(values > 0.5, 1 - _INWARD, _INWARD), values)

    def pinned(self, on_boundary: Array) -> Array:
        """The entries that are on a boundary, and those that they leave no freedom."""
        return on_boundary

    def directions(self, parameters: Parameters, movable: Array) -> Iterator[Array]:
        """Moves of the values, each (K, *shape) and of about their own scale, that span the movable entries."""
        for c in range(1 if self.shared else len(movable)):
            component = {name: values[c] for name, values in parameters.items()}
            for move in self.moves(component, movable[c].ravel()):
                direction = np.zeros(movable.shape)
                direction[slice(None) if self.shared else c] = move.reshape(self.shape)
                yield direction

    def moves(self, component: Parameters, movable: Array) -> Array:
        """The same for one component, (moves, size)."""
        return self.tangents(component[self.name]) if movable.all() else np.empty((0, self.size))

    def scales(self, parameters: Parameters) -> Array:
        """The size against which a difference in each entry of the values is measured; NaN if the data must tell."""
        return np.full(parameters[self.name].shape, np.nan)

    def checked(self, values: Array) -> Array:
        """Values that a user gave, once they are known to be valid. NaN entries are free, and pass."""
        if self.stops_at_zero and (values < 0).any():
            raise InputError(f"{self.name!r} cannot be negative")
        if self.stops_at_one and (values > 1).any():
            raise InputError(f"{self.name!r} cannot be above 1")
        return values


class _Entrywise(Parameter):
    """Each entry has a coordinate of its own."""

    curved = False

    @abstractmethod
    def _slope(self, value: Array) -> Array:
        """Of each entry along its coordinate."""

    def _shaped(self, entries: Array) -> Array:
        return entries.reshape(entries.shape[:-1] + self.shape)

    def tangents(self, value: Array) -> Array:
        return self.flattened(self._slope(value))[..., None] * np.eye(self.size)

    def gradient_from(self, value: Array, slopes: Array) -> Array:
        return self._shaped(slopes) / self._slope(value)

    def moves(self, component: Parameters, movable: Array) -> Array:
        return self.tangents(component[self.name])[movable]


class Real(_Entrywise):
    """Any number."""

    has_units = True

    def to_coordinates(self, value: Array) -> Array:
        return self.flattened(value)

    def from_coordinates(self, coordinates: Array) -> Array:
        return self._shaped(coordinates)

    def _slope(self, value: Array) -> Array:
        return np.ones_like(value)


class Positive(_Entrywise):
    """A rate, a scale or a shape. Its coordinate is its logarithm."""

    stops_at_zero = knows_its_scales = True

    def to_coordinates(self, value: Array) -> Array:
        return np.log(self.flattened(value))

    def from_coordinates(self, coordinates: Array) -> Array:
        return np.exp(self._shaped(coordinates))

    def _slope(self, value: Array) -> Array:
        return value

    def scales(self, parameters: Parameters) -> Array:
        sizes = np.abs(parameters[self.name])
        return sizes + _SMALL_RATE * sizes.max()


@dataclass(frozen=True)
class Shape(Positive):
    """A positive number whose infinity is a simpler distribution, and so a boundary where a maximum may lie."""

    limit: str = field(kw_only=True)
    """That distribution's name."""

    def constrained(self, values: Array, free: Array) -> Array:
        return self.finite(values)

    @classmethod
    def finite(cls, values: Array) -> Array:
        """With one number for all that are as good as infinite."""
        return np.where(cls.is_infinite(values), INFINITE, values)

    @staticmethod
    def is_infinite(values: Array) -> Array:
        return values > _AS_GOOD_AS_INFINITE

    def scales(self, parameters: Parameters) -> Array:
        return np.abs(parameters[self.name])

    def checked(self, values: Array) -> Array:
        if (values <= 0).any():
            raise InputError(f"{self.name!r} must be positive")
        return values


class Probability(_Entrywise):
    """A number from 0 to 1. Its coordinate is its log-odds."""

    stops_at_zero = stops_at_one = knows_its_scales = True

    def to_coordinates(self, value: Array) -> Array:
        return self.flattened(np.log(value) - np.log1p(-value))

    def from_coordinates(self, coordinates: Array) -> Array:
        return np.exp(-np.logaddexp(0, -self._shaped(coordinates)))

    def _slope(self, value: Array) -> Array:
        return value * (1 - value)

    def scales(self, parameters: Parameters) -> Array:
        return np.abs(parameters[self.name]) + _SMALL_PROPORTION


class Simplex(Parameter):
    """Proportions along one axis that add up to one. The coordinates are the log-ratios to the last."""

    stops_at_zero = knows_its_scales = True
    curved = False

    @property
    def n_free(self) -> int:
        return self.size - 1

    def to_coordinates(self, value: Array) -> Array:
        return np.log(value[..., :-1]) - np.log(value[..., -1:])

    def from_coordinates(self, coordinates: Array) -> Array:
        logs = np.concatenate([coordinates, np.zeros((*coordinates.shape[:-1], 1))], axis=-1)
        return np.exp(logs - np.logaddexp.reduce(logs, axis=-1, keepdims=True))

    def constrained(self, values: Array, free: Array) -> Array:
        return values / values.sum(-1, keepdims=True)

    def pinned(self, on_boundary: Array) -> Array:
        one_left = (~on_boundary).sum(-1, keepdims=True) == 1
        return on_boundary | (on_boundary.any(-1, keepdims=True) & one_left)

    def moves(self, component: Parameters, movable: Array) -> Array:
        """Each moves mass between the largest movable proportion and another one."""
        proportions = component[self.name]
        largest = np.where(movable, proportions, -1).argmax()
        moves = np.diag(proportions)
        moves[:, largest] = -proportions
        return moves[movable & (np.arange(len(proportions)) != largest)]

    def scales(self, parameters: Parameters) -> Array:
        return np.abs(parameters[self.name]) + _SMALL_PROPORTION

    def checked(self, values: Array) -> Array:
        """Proportions that are off by rounding are scaled to add up to one."""
        total = super().checked(values).sum(-1, keepdims=True)
        if (wrong := np.abs(total - 1) > _PRINTED_ROUNDING * values.shape[-1]).any():
            raise InputError(f"{self.name!r} must add up to 1, not {total[wrong][0]:.6g}")
        if (np.isnan(total) & (np.nansum(values, -1, keepdims=True) >= 1)).any():
            raise InputError(f"the fixed {self.name!r} leave nothing for the free ones")
        return values / np.where(np.abs(total - 1) > _SUMS_TO_ONE, total, 1)
