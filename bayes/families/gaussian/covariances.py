"""The structures of a covariance, and its inverse-Wishart prior.

PyMC has no inverse-Wishart, so the precision is built by Bartlett's decomposition: with scale matrix diag(ψ), it is
U Uᵀ for U = diag(ψ)^(-1/2) A, where A is lower triangular, A[i, i]² ~ χ²(df - i) and A[i, j] ~ Normal(0, 1).
Diagonal and spherical variances are the one-column case.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes.arrays import Array, Named, Symbol, Tensor
from bayes.priors import Prior, unless_above

SQUARES, BELOW = "bartlett_squares", "bartlett_below"
"""The PyMC variables for A[i, i]² and for A[i, j]."""


@dataclass(frozen=True)
class Structure:
    """`name` is full, tied, diag or spherical. A sphere is round once its columns are divided by `units`."""

    name: str
    d: int
    units: Any = None

    @property
    def correlated(self) -> bool:
        return self.d > 1 and self.name in ("full", "tied")

    @property
    def tied(self) -> bool:
        return self.name == "tied"

    @property
    def block(self) -> int:
        """The size of the matrices that have one inverse-Wishart each."""
        return self.d if self.correlated else 1

    def pooled(self, variances: Array) -> Array:
        """The nearest variances, (..., D), that the structure allows."""
        if self.name != "spherical":
            return variances
        shape = np.ones(self.d) * np.square(self.units or 1.0)
        return (variances / shape).mean(-1, keepdims=True) * shape

    def distinct(self, by_component: Array) -> Array:
        """Of (K, D), the entries that have variables of their own."""
        if self.tied:
            return by_component[:1]
        return by_component[:, :1] if self.name == "spherical" else by_component


class InverseWishart(Prior):
    """`scale` is the diagonal of the scale matrix."""

    title = "inverse-Wishart"

    def __init__(self, df: float, scale: Array, structure: Structure) -> None:
        self.settings = {"df": np.array(df, float), "scale": scale}
        self.structure = structure

    def fault(self, setting: str, value: Array) -> str | None:
        if fault := unless_above(self.structure.block - 1 if setting == "df" else 0, value):
            return fault
        if self.structure.tied and (value != value[0]).any():
            return "is shared, so it cannot differ between components"
        return None

    @property
    def _root_scale(self) -> Array:
        return np.sqrt(self.structure.pooled(self.settings["scale"]))

    def bartlett_inputs(self, unit: Array | float = 1.0) -> Named:
        """What `precision_factor` takes, for columns divided by `unit`."""
        structure = self.structure
        k, d = self.settings["scale"].shape
        steps = np.arange(d) if structure.correlated else np.zeros(d)
        df = structure.distinct(self.settings["df"][:, None] - steps)
        below_places = np.ravel_multi_index(np.tril_indices(d, -1), (d, d))
        return {
            "df": df,
            "root_scale": self._root_scale / unit,
            "variable_of": np.broadcast_to(np.arange(df.size).reshape(df.shape), (k, d)).ravel(),
            "owner": np.arange(k) % len(df),
            "below_zero": np.zeros((len(df), len(below_places))),
            "below_places": below_places,
            # |∂(A[i, i]², A[i, j]) / ∂covariance| is proportional to the product of A[i, i] ** (D + i + 3).
            "jacobian_power": structure.distinct(np.tile(structure.block + steps + 3, (k, 1))) / 2,
        }

    def precision_factor(self, symbol: Symbol) -> Tensor:
        """Declare A in the current PyMC model. U is (K, D, D), or only its diagonal if nothing is correlated."""
        root_scale = symbol("root_scale", 2)
        k, d = root_scale.shape
        squares = pm.ChiSquared(SQUARES, symbol("df", 2))
        diagonal = pt.sqrt(squares).ravel()[symbol("variable_of", 1, "int64")].reshape((k, d))
        if not self.structure.correlated:
            return diagonal / root_scale
        below = pm.Normal(BELOW, symbol("below_zero", 2), 1)[symbol("owner", 1, "int64")]
        flat = pt.zeros((k, d * d))[:, symbol("below_places", 1, "int64")].set(below)
        return flat[:, :: d + 1].set(diagonal).reshape((k, d, d)) / root_scale[:, :, None]

    def variable(self, name: str, *, dims: tuple[str, ...] | None = None, shape: Tensor = None) -> Tensor:
        inputs = self.bartlett_inputs()
        factor = self.precision_factor(lambda own, *_: pt.as_tensor(inputs[own]))
        if self.structure.correlated:
            inverse: Tensor = pt.linalg.inv(factor)
            covariances = inverse.mT @ inverse
        else:
            covariances = np.eye(self.structure.d) / factor[:, :, None] ** 2
        return pm.Deterministic(name, pt.specify_shape(covariances, (*inputs["root_scale"].shape, None)), dims=dims)

    def coordinates(self, covariances: Array) -> Named:
        """The unconstrained values of A's variables. NaN stays NaN."""
        root_scale, distinct = self._root_scale, self.structure.distinct
        scaled = covariances / root_scale[:, :, None] / root_scale[:, None, :]
        if not self.structure.correlated:
            return {SQUARES: -np.log(distinct(np.diagonal(scaled, axis1=1, axis2=2)))}
        factor, known = np.full(scaled.shape, np.nan), np.isfinite(scaled).all((1, 2))
        # Reversing the columns turns the covariance's Cholesky factor into the inverse of the precision's.
        factor[known] = np.linalg.inv(np.linalg.cholesky(scaled[known, ::-1, ::-1])).mT[:, ::-1, ::-1]
        squares = 2 * np.log(np.diagonal(factor, axis1=1, axis2=2))
        return {SQUARES: distinct(squares), BELOW: distinct(factor[:, *np.tril_indices(self.structure.d, -1)])}
