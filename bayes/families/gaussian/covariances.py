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
from bayes.priors import Prior

SQUARES, BELOW = "bartlett_squares", "bartlett_below"
"""The PyMC variables for A[i, i]² and for A[i, j]."""


@dataclass(frozen=True)
class Structure:
    """`letters` say whether volume, shape and orientation are Equal, Varying or the Identity.

    A sphere is round once its columns are divided by `units`.
    """

    letters: str
    d: int
    units: Any = None

    @property
    def correlated(self) -> bool:
        return self.d > 1 and self.letters[2] != "I"

    @property
    def spherical(self) -> bool:
        return self.letters[1] == "I"

    @property
    def tied(self) -> bool:
        return "V" not in self.letters

    @property
    def curved(self) -> bool:
        return {"E", "V"} <= set(self.letters)

    @property
    def rotates(self) -> bool:
        """Whether the orientation must be told from the shape, since only one of them is shared."""
        return set(self.letters[1:]) == {"E", "V"}

    @property
    def tighter(self) -> list[str]:
        """With every part shared; and with the last part that is not the identity made so."""
        volume, shape, orientation = tuple(self.letters)
        plainer = volume + ("II" if orientation == "I" else shape + "I")
        return [other for other in (self.letters.replace("V", "E"), plainer) if other != self.letters]

    @property
    def block(self) -> int:
        """The size of the matrices that have one inverse-Wishart each."""
        return self.d if self.correlated else 1

    def pooled(self, variances: Array) -> Array:
        """The nearest variances, (..., D), that the structure allows."""
        if not self.spherical:
            return variances
        shape = np.ones(self.d) * np.square(self.units or 1.0)
        return (variances / shape).mean(-1, keepdims=True) * shape

    def distinct(self, by_component: Array) -> Array:
        """Of (K, D), the entries that have variables of their own."""
        return by_component[: 1 if self.tied else None, : 1 if self.spherical else None]


@dataclass(frozen=True)
class Precision:
    factor: Tensor
    """U, (K, D, D), or only its diagonal if nothing is correlated."""
    log_determinant: Tensor
    """Of U, (K,)."""
    to_reported: Tensor
    """What turns the log prior of the model's variables into that of the covariances."""
    of_chart: Tensor = 0.0
    """The part of the log prior that is owed to the coordinates of rotations."""


class InverseWishart(Prior):
    """`scale` is the diagonal of the scale matrix."""

    title = "inverse-Wishart"

    def __init__(self, structure: Structure) -> None:
        self.settings = {"df": np.array(structure.block + 1.0), "scale": np.ones(structure.d)}
        self.structure = structure

    @property
    def _root_scale(self) -> Array:
        return np.sqrt(self.structure.pooled(self.settings["scale"]))

    def graph_inputs(self, unit: Array | float = 1.0) -> Named:
        """What `precision` takes, for columns divided by `unit`."""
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

    def precision(self, symbol: Symbol) -> Precision:
        """Declare its variables in the current PyMC model."""
        root_scale = symbol("root_scale", 2)
        k, d = root_scale.shape
        squares = pm.ChiSquared(SQUARES, symbol("df", 2))
        diagonal = pt.sqrt(squares).ravel()[symbol("variable_of", 1, "int64")].reshape((k, d))
        factor = diagonal / root_scale
        log_determinant = pt.log(factor).sum(-1)
        if self.structure.correlated:
            below = pm.Normal(BELOW, symbol("below_zero", 2), 1)[symbol("owner", 1, "int64")]
            flat = pt.zeros((k, d * d))[:, symbol("below_places", 1, "int64")].set(below)
            factor = flat[:, :: d + 1].set(diagonal).reshape((k, d, d)) / root_scale[:, :, None]
        return Precision(factor, log_determinant, (symbol("jacobian_power", 2) * pt.log(squares)).sum())

    def variable(self, name: str, *, dims: tuple[str, ...] | None = None, shape: Tensor = None) -> Tensor:
        inputs = self.graph_inputs()
        factor = self.precision(lambda own, *_: pt.as_tensor(inputs[own])).factor
        if self.structure.correlated:
            inverse: Tensor = pt.linalg.inv(factor)
            covariances = inverse.mT @ inverse
        else:
            covariances = np.eye(self.structure.d) / factor[:, :, None] ** 2
        return pm.Deterministic(name, pt.specify_shape(covariances, (*inputs["root_scale"].shape, None)), dims=dims)

    def nearest(self, covariances: Array, sizes: Array) -> Array:
        """The covariances of the structure that suit groups of these sizes with these."""
        if self.structure.tied:
            covariances = np.broadcast_to(np.average(covariances, 0, sizes), covariances.shape)
        if self.structure.correlated:
            return covariances
        return self.structure.pooled(np.linalg.diagonal(covariances))[:, None] * np.eye(self.structure.d)

    def coordinates(self, covariances: Array) -> Named:
        """The unconstrained values of its variables. NaN stays NaN."""
        root_scale, distinct = self._root_scale, self.structure.distinct
        scaled = covariances / root_scale[:, :, None] / root_scale[:, None, :]
        if not self.structure.correlated:
            return {SQUARES: -np.log(distinct(np.diagonal(scaled, axis1=1, axis2=2)))}
        factor, known = np.full(scaled.shape, np.nan), np.isfinite(scaled).all((1, 2))
        factor[known] = precision_factor(scaled[known])
        squares = 2 * np.log(np.diagonal(factor, axis1=1, axis2=2))
        return {SQUARES: distinct(squares), BELOW: distinct(factor[:, *np.tril_indices(self.structure.d, -1)])}


def precision_factor(covariances: Array) -> Array:
    """The lower triangular U. Reversing the columns turns the covariance's Cholesky factor into its inverse."""
    return np.linalg.inv(np.linalg.cholesky(covariances[..., ::-1, ::-1])).mT[..., ::-1, ::-1]
