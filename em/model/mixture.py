"""A family with K components and any fixed values: the shape of its parameters."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from em.arrays import Array, Parameters
from em.model.family import Family, Parameter
from em.model.written import WEIGHTS


@dataclass(frozen=True)
class Quantity:
    """One scalar parameter, as reports list it."""

    label: str
    name: str
    index: tuple[int, ...]
    """The component, then the entry."""

    def of(self, parameters: Parameters) -> Array:
        place: Any = (..., *self.index)
        return parameters[self.name][place]


@dataclass(frozen=True)
class Model:
    """`fixed` holds NaN for each component whose value is free.

    A *point* is the parameters packed into one array, (..., K, width), with the weight first.
    """

    family: Family
    k: int
    fixed: Parameters = field(default_factory=dict)

    @cached_property
    def layout(self) -> tuple[Parameter, ...]:
        return (WEIGHTS, *self.family.layout)

    @cached_property
    def slices(self) -> dict[str, slice]:
        ends = np.cumsum([0, *(math.prod(parameter.shape) for parameter in self.layout)]).tolist()
        return {parameter.name: slice(ends[i], ends[i + 1]) for i, parameter in enumerate(self.layout)}

    def pack(self, parameters: Parameters) -> Array:
        lead = parameters["weights"].shape
        return np.concatenate(
            [parameters[name].reshape(*lead, s.stop - s.start) for name, s in self.slices.items()], -1
        )

    def unpack(self, point: Array) -> Parameters:
        return {p.name: point[..., self.slices[p.name]].reshape(point.shape[:-1] + p.shape) for p in self.layout}

    def pack_partial(self, parameters: Parameters) -> Array:
        """One point, with NaN for what is not given."""
        return self.pack({p.name: parameters.get(p.name, np.full((self.k, *p.shape), np.nan)) for p in self.layout})

    @cached_property
    def held(self) -> Array:
        """The fixed values as a point, NaN where free."""
        return self.pack_partial(self.fixed)

    @cached_property
    def free(self) -> Array:
        return np.isnan(self.held)

    @property
    def tighter(self) -> list["Model"]:
        """The models of tighter structures. A fixed covariance need not suit them, so then there are none."""
        if any(parameter.kind == "covariance" and parameter.name in self.fixed for parameter in self.layout):
            return []
        return [replace(self, family=family) for family in self.family.tighter]

    def is_free(self, name: str) -> Array:
        """In which components a parameter is free, (K,)."""
        return self.free[:, self.slices[name].start]

    def without(self, points: Array, components: Array) -> Array:
        """Each of S points with the weight of one component given to the others."""
        parameters = self.unpack(points)
        kept = np.arange(self.k) != components[:, None]
        return self.normalise(self.pack(parameters | {"weights": parameters["weights"] * kept}))

    def entries(self, *kinds: str) -> Array:
        """Which entries of a point are of these kinds, (width,)."""
        return np.concatenate([np.full(math.prod(p.shape), p.kind in kinds) for p in self.layout])

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """Which entries stop at 0, and which at 1."""
        return self.entries("positive", "probability", "simplex"), self.entries("probability")

    @np.errstate(all="ignore")
    def normalise(self, point: Array) -> Array:
        """Restore the fixed values, and scale proportions to add up to one."""
        point = np.where(self.free, point, self.held)
        for parameter in self.family.layout:
            if parameter.kind == "simplex":
                part = point[..., self.slices[parameter.name]]
                part /= part.sum(-1, keepdims=True)
        free, weights = self.free[:, 0], point[..., 0]
        weights[..., free] *= (1 - self.held[~free, 0].sum()) / weights[..., free].sum(-1, keepdims=True)
        return np.where(self.free, point, self.held) if self.fixed else point

    @cached_property
    def n_parameters(self) -> int:
        total = max(int(self.free[:, 0].sum()) - 1, 0)
        for parameter in self.family.layout:
            components = self.is_free(parameter.name)
            total += parameter.n_free * int(components.any() if parameter.shared else components.sum())
        return total

    @cached_property
    def groups(self) -> Array:
        """One number for each component, equal where swapping two components leaves the fixed values as they are."""
        return np.unique(np.nan_to_num(self.held, nan=np.inf), axis=0, return_inverse=True)[1]

    @cached_property
    def quantities(self) -> tuple[Quantity, ...]:
        """Every free scalar once, with components counted from 1 in the labels."""
        found = []
        for p in self.layout:
            free = np.flatnonzero(self.is_free(p.name))
            if p is WEIGHTS and len(free) < 2:
                continue
            cells = p.cells or dict.fromkeys(np.ndindex(p.shape), p.name + "[{k}]")
            for c in free[: 1 if p.shared else None].tolist():
                found += [Quantity(text.replace("{k}", str(c + 1)), p.name, (c, *i)) for i, text in cells.items()]
        return tuple(found)
