"""The parameters of a component in several columns: its covariance matrix, and a location measured against that."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from em.arrays import Array, Parameters
from em.errors import InputError
from em.model.parameters import Parameter, Real

_FAR_LOCATION = 1e-8  # a location this many times its own sd has only float64's last 8 digits left


def variances(covariances: Array) -> Array:
    return np.diagonal(covariances, axis1=-2, axis2=-1)


def log_peak(sds: Array) -> float:
    """The log-density of independent normals at their mean."""
    return float(-np.log(2 * np.pi * sds**2).sum() / 2)


@dataclass(frozen=True)
class Covariance(Parameter):
    """A positive-definite matrix. Its coordinates are the free entries of its matrix logarithm."""

    correlated: bool = True
    sphere: tuple[float, ...] | None = None
    """For a multiple of one diagonal matrix, that matrix's diagonal."""

    curved = False
    knows_its_scales = True

    @cached_property
    def free_entries(self) -> list[tuple[int, int]]:
        """The variances, then the upper triangle row by row."""
        d = 1 if self.sphere else self.shape[0]
        entries = [(i, i) for i in range(d)]
        if self.correlated:
            entries += [(i, j) for i in range(d) for j in range(i + 1, d)]
        return entries

    @property
    def n_free(self) -> int:
        return len(self.free_entries)

    @property
    def turns_freely(self) -> bool:
        """Whether each component has axes of its own, and so can lie flat along any few rows."""
        return self.correlated and not self.shared

    def nearest(self, covariances: Array, sizes: Array, before: Array | None = None) -> Array:
        """The M-step from the values `before`: what best fits groups of these sizes with these covariances."""
        if self.shared:
            weights = (sizes / sizes.sum(-1, keepdims=True))[..., None, None]
            pooled = np.where(weights > 0, weights * covariances, 0).sum(-3, keepdims=True)
            covariances = np.broadcast_to(pooled, covariances.shape)
        if self.correlated:
            return (covariances + covariances.mT) / 2
        diagonal = variances(covariances)
        if self.sphere:
            diagonal = (diagonal / self.sphere).mean(-1, keepdims=True) * self.sphere
        return diagonal[..., None] * np.eye(self.shape[0])

    def to_coordinates(self, value: Array) -> Array:
        if self.sphere:
            return np.log(value[..., :1, 0] / self.sphere[0])
        rows, columns = np.transpose(self.free_entries)
        return _of_eigenvalues(np.log, value)[..., rows, columns]

    def from_coordinates(self, coordinates: Array) -> Array:
        if self.sphere:
            return np.exp(coordinates)[..., None] * np.diag(self.sphere)
        rows, columns = np.transpose(self.free_entries)
        logarithm = np.zeros(coordinates.shape[:-1] + self.shape)
        logarithm[..., rows, columns] = logarithm[..., columns, rows] = coordinates
        return _of_eigenvalues(np.exp, logarithm)

    def moves(self, component: Parameters, movable: Array) -> Array:
        """Along the matrix's own axes, so that they are as well scaled when it is nearly singular."""
        covariance = component[self.name]
        if not movable.all():
            return np.empty((0, self.size))
        if self.sphere:
            return covariance[None]
        axes = np.linalg.cholesky(covariance).T
        return np.array([(np.outer(axes[i], axes[j]) + np.outer(axes[j], axes[i])) / 2 for i, j in self.free_entries])

    def scales(self, parameters: Parameters) -> Array:
        sds = np.sqrt(np.abs(variances(parameters[self.name])))
        return sds[..., None] * sds[..., None, :]

    def checked(self, values: Array) -> Array:
        known = values[~np.isnan(values).any((-1, -2))]
        sds = np.sqrt(variances(known))
        if (np.linalg.eigvalsh(known / sds[..., None] / sds[..., None, :]) <= 0).any():
            raise InputError(f"{self.name!r} must be positive definite")
        return values


@dataclass(frozen=True)
class Location(Real):
    """A place among the columns, whose natural unit is the parameter named `covariance`."""

    covariance: str = "covariances"

    knows_its_scales = locates = True

    def moves(self, component: Parameters, movable: Array) -> Array:
        return np.linalg.cholesky(component[self.covariance]).T if movable.all() else np.empty((0, self.size))

    def scales(self, parameters: Parameters) -> Array:
        sds = np.sqrt(np.abs(variances(parameters[self.covariance])))
        return sds + _FAR_LOCATION * np.abs(parameters[self.name])


def _of_eigenvalues(function: np.ufunc, matrices: Array) -> Array:
    """A function of symmetric matrices; NaN for one that has no finite entries."""
    finite = np.isfinite(matrices).all((-2, -1), keepdims=True)
    eigenvalues, vectors = np.linalg.eigh(np.where(finite, matrices, 0))
    return np.where(finite, (vectors * function(eigenvalues)[..., None, :]) @ vectors.mT, np.nan)
