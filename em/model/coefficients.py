"""The coefficients of a linear predictor, and the sums over rows that Newton's method needs to move them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from em.arrays import Array, Parameters
from em.data.predictors import Predictors
from em.errors import InputError
from em.kernels.compiled import kernel
from em.model.parameters import Parameter, Positive

_FAR_VALUE = 1e-8  # a coefficient this many times its own scale has only float64's last 8 digits left
_STEEPEST_INSIDE = 4.0  # log-odds for one sd, which leave most rows some slope
_TILE = 1024  # rows, whose terms then stay in the processor's nearest cache


@dataclass(frozen=True)
class Coefficients(Parameter):
    """The intercept and the slopes, in the user's units. The coordinates are those of the whitened terms.

    Newton's method moves them in *blocks*: here, each component's by themselves. Their owner's `statistics` give each
    block's gradient, (..., blocks, n), and information, (..., blocks, n, n), under the names below.
    """

    predictors: Predictors = field(kw_only=True)
    unit: str | None = field(default=None, kw_only=True)
    """The parameter that is the sd of a normal response. Q is then quadratic, and those sums are for an sd of 1."""

    curved = False
    knows_its_scales = locates = True

    @property
    def gradient(self) -> str:
        return f"{self.name}.gradient"

    @property
    def information(self) -> str:
        return f"{self.name}.information"

    def to_coordinates(self, value: Array) -> Array:
        return value @ self.predictors.to_whitened

    def from_coordinates(self, coordinates: Array) -> Array:
        return coordinates @ self.predictors.from_whitened

    def block_axes(self, k: int) -> Array:
        """How a step along each axis of a block changes the coordinates: (blocks, n, components of a block, terms)."""
        return np.broadcast_to(np.eye(self.size)[:, None], (k, self.size, 1, self.size))

    def units(self, parameters: Parameters) -> Array:
        """Of the linear predictor, (..., K) or (1,)."""
        return np.abs(parameters[self.unit]) if self.unit else np.ones(1)

    def scales(self, parameters: Parameters) -> Array:
        of_terms = np.linalg.norm(self.predictors.from_whitened, axis=0)
        return self.units(parameters)[..., None] * of_terms + _FAR_VALUE * np.abs(parameters[self.name])

    def directions(self, parameters: Parameters, movable: Array) -> Iterator[Array]:
        """The rows say in which directions they are determined: see `inference.separation`."""
        return iter(())

    def sort_key(self, values: Array) -> Array:
        """The linear predictor at the terms' mean, which no unit or origin changes."""
        return self.to_coordinates(values)[..., 0]

    def moved_inward(self, values: Array, on_boundary: Array) -> Array:
        if self.unit:
            return values
        steepness = np.linalg.norm(self.to_coordinates(values), axis=-1, keepdims=True)
        shrunk = values * _STEEPEST_INSIDE / np.maximum(steepness, _STEEPEST_INSIDE)
        return np.where(on_boundary.any(-1, keepdims=True), shrunk, values)

    # Rows. `whitened` is (P, all rows), and arrays by row start at the row `first`.

    def linear_predictor(self, values: Array, whitened: Array, rows: slice) -> Array:
        """(..., K, rows), as a new array."""
        coordinates = self.to_coordinates(values).reshape(-1, self.size)
        return _linear(whitened, rows.start, rows.stop, coordinates).reshape(*values.shape[:-1], -1)

    def sums(self, by_row: Array, whitened: Array, first: int) -> Array:
        """Σ by_row × z over the rows' terms z, with the intercept's, (..., terms)."""
        found = _sums(whitened, first, np.ascontiguousarray(by_row).reshape(-1, by_row.shape[-1]))
        return found.reshape(*by_row.shape[:-1], self.size)

    def products(self, by_row: Array, whitened: Array, first: int) -> Array:
        """Σ by_row × z zᵀ, (..., terms, terms)."""
        found = _products(whitened, first, np.ascontiguousarray(by_row).reshape(-1, by_row.shape[-1]))
        return found.reshape(*by_row.shape[:-1], self.size, self.size)


class Deviation(Positive):
    """The sd of a response about its regression."""

    def checked(self, values: Array) -> Array:
        if (values <= 0).any():
            raise InputError(f"{self.name!r} must be positive")
        if self.shared and not np.isnan(values).all() and not np.allclose(values, values[..., :1], rtol=1e-5, atol=0):
            raise InputError(f"tied {self.name!r} must be the same in every component")
        return values


@kernel
def _linear(terms: Array, start: int, stop: int, coordinates: Array) -> Array:
    out = np.empty((len(coordinates), stop - start))
    for first in range(0, stop - start, _TILE):
        for m in range(len(coordinates)):
            row = out[m, first : first + _TILE]
            row[:] = coordinates[m, 0]
            for j in range(len(terms)):
                term, slope = terms[j, start + first :], coordinates[m, j + 1]
                for i in range(len(row)):
                    row[i] += slope * term[i]
    return out


@kernel
def _sums(terms: Array, start: int, by_row: Array) -> Array:
    sums = np.zeros((len(by_row), len(terms) + 1))
    for first in range(0, by_row.shape[1], _TILE):
        for m in range(len(by_row)):
            _add_sums(by_row[m, first : first + _TILE], terms, start + first, len(terms), sums[m])
    return sums


@kernel
def _products(terms: Array, start: int, by_row: Array) -> Array:
    n_terms = len(terms) + 1
    products, scaled = np.zeros((len(by_row), n_terms, n_terms)), np.empty(_TILE)
    for first in range(0, by_row.shape[1], _TILE):
        for m in range(len(by_row)):
            own = by_row[m, first : first + _TILE]
            _add_sums(own, terms, start + first, 0, products[m, 0])
            for j in range(len(terms)):
                term = terms[j, start + first :]
                for i in range(len(own)):
                    scaled[i] = own[i] * term[i]
                _add_sums(scaled[: len(own)], terms, start + first, j + 1, products[m, j + 1])
    for m in range(len(by_row)):
        for j in range(n_terms):
            for other in range(j):
                products[m, other, j] = products[m, j, other]
    return products


@kernel
def _add_sums(by_row: Array, terms: Array, start: int, n_terms: int, sums: Array) -> None:
    """For the intercept and the first terms."""
    total = 0.0
    for i in range(len(by_row)):
        total += by_row[i]
    sums[0] += total
    for j in range(n_terms):
        term, total = terms[j, start:], 0.0
        for i in range(len(by_row)):
            total += by_row[i] * term[i]
        sums[j + 1] += total
