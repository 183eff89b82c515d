"""The inverse-Wishart prior on a structure whose components share some of their parts, and not the rest.

The precision is U Uᵀ for U = left × Q × diag(right × exp(t)), where `left` and `right` come from the data as a whole.
t is a volume plus a shape that adds up to 0. Q is the identity if nothing is correlated. Where shape and orientation
are shared or vary together, it is unit lower triangular, so that the columns' units change nothing. Otherwise it is a
rotation.

The density is Π exp(-(rows × log|Σ| + tr(Ψ Σ⁻¹)) / 2), against the measure that is flat in t and uniform in rotations,
or for a triangular Q the one that no linear map changes. With nothing shared, that is the inverse-Wishart.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.linalg import helmert

from bayes.arrays import Array, Named, Symbol, Tensor
from bayes.families.gaussian import rotations
from bayes.families.gaussian.covariances import InverseWishart, Precision, Structure, precision_factor

VOLUMES, SHAPES, ORIENTATIONS = "volume_coordinates", "shape_coordinates", "orientation_coordinates"
_STIFFEST = 10  # an angle between axes whose sds differ by more is known that much better, and gets a smaller unit


@dataclass(frozen=True)
class _Parts:
    """Of each component: Q, (K, D, D), and t, (K, D). `misfit` is Σ size × log|Σ|, up to a constant."""

    turns: Array
    logs: Array
    misfit: float


class CurvedInverseWishart(InverseWishart):
    """`overall` is the covariance of all the rows."""

    def __init__(self, structure: Structure, overall: Array) -> None:
        super().__init__(structure)
        self._left, self._right = np.diag(np.diag(overall) ** -0.5), np.ones(structure.d)
        if structure.rotates:
            self._left, sds, _ = np.linalg.svd(np.linalg.cholesky(overall))
            self._right = 1 / sds

    @cached_property
    def _below(self) -> tuple[Array, Array]:
        return np.tril_indices(self.structure.d if self.structure.correlated else 0, -1)

    @cached_property
    def _angle_units(self) -> Array:
        rows, columns = self._below
        return np.minimum(_STIFFEST * self._right[columns] / self._right[rows], 1)

    def _copies(self) -> tuple[int, ...]:
        """How many volumes, shapes and orientations there are."""
        return tuple(len(self.settings["df"]) if letter == "V" else 1 for letter in self.structure.letters)

    # The graph

    def graph_inputs(self, unit: Array | float = 1.0) -> Named:
        structure, df, (k, d) = self.structure, self.settings["df"], self.settings["scale"].shape
        volumes, shapes, orientations = self._copies()
        triangles = orientations if structure.correlated and not structure.rotates else 0
        left = np.reshape(unit, (-1, 1)) * self._left
        return {
            "rows": df - (structure.block - 1) * (1 - triangles / k),
            "rows_at_mode": df + structure.block + 1,
            "root_scale": np.sqrt(self.settings["scale"]) / unit,
            "left": left,
            "right": self._right,
            "log_frame": np.array(np.linalg.slogdet(left).logabsdet + np.log(self._right).sum()),
            "zero_sum": helmert(d),
            "tilt": (d - 1 - 2.0 * np.arange(d)) * bool(triangles),
            "angle_units": self._angle_units,
            "below_places": np.ravel_multi_index(self._below, (d, d)),
            "owners": np.arange(k) % np.array([[volumes], [shapes], [orientations]]),
            VOLUMES + ":zero": np.zeros(volumes),
            SHAPES + ":zero": np.zeros((shapes, d - 1)),
            ORIENTATIONS + ":zero": np.zeros((orientations, len(self._angle_units))),
        }

    def precision(self, symbol: Symbol) -> Precision:
        def declared(name: str, ndim: int) -> Tensor:
            return pm.Flat(name, shape=tuple(symbol(name + ":zero", ndim).shape))

        owners, left = symbol("owners", 2, "int64"), symbol("left", 2)
        volumes, shapes = declared(VOLUMES, 1), declared(SHAPES, 2) @ symbol("zero_sum", 2)
        logs = volumes[owners[0], None] + shapes[owners[1]]
        log_measure, root_scale = (shapes @ symbol("tilt", 1)).sum(), symbol("root_scale", 2)
        if self.structure.correlated:
            entries, right = declared(ORIENTATIONS, 2) * symbol("angle_units", 1), symbol("right", 1)
            d = right.shape[0]
            below = pt.zeros((entries.shape[0], d * d))[:, symbol("below_places", 1, "int64")].set(entries)
            below = below.reshape((-1, d, d))
            turns, log_haar = rotations.cayley(below) if self.structure.rotates else (pt.eye(d) + below, 0.0)
            factor = (left @ turns)[owners[2]] * (right * pt.exp(logs))[:, None, :]
            log_measure, root_scale = log_measure + log_haar, root_scale[:, :, None]
            log_determinant = logs.sum(1) + symbol("log_frame", 0)
        else:
            factor, log_haar = pt.diagonal(left) * pt.exp(logs), 0.0
            log_determinant = pt.log(factor).sum(1)
        log_volumes, rows = logs.sum(1), symbol("rows", 1)
        pm.Potential(
            "inverse_wishart", (rows * log_volumes).sum() - pt.sqr(root_scale * factor).sum() / 2 + log_measure
        )
        to_reported = ((symbol("rows_at_mode", 1) - rows) * log_volumes).sum() - log_measure
        return Precision(factor, log_determinant, to_reported, log_haar)

    # From covariances

    def nearest(self, covariances: Array, sizes: Array) -> Array:
        """Near enough to the best for a start."""
        if not np.isfinite(covariances).all():
            return covariances
        parts = self._parts(covariances, sizes)
        inverse = np.linalg.inv(self._left @ parts.turns) / (self._right * np.exp(parts.logs))[:, :, None]
        return inverse.mT @ inverse

    def coordinates(self, covariances: Array) -> Named:
        (k, d, _), structure = covariances.shape, self.structure
        if not np.isfinite(covariances).all():
            return self._packed(np.full((k, d, d), np.nan), np.full((k, d), np.nan))
        parts = self._parts(covariances, np.ones(k))
        if structure.rotates:
            return self._renumbered(parts.turns, parts.logs, *rotations.nearest_to_identity(parts.turns))
        return self._packed(parts.turns, parts.logs)

    def _packed(self, below: Array, logs: Array) -> Named:
        volumes, shapes, orientations = self._copies()
        return {
            VOLUMES: logs.mean(1)[:volumes],
            SHAPES: logs[:shapes] @ helmert(self.structure.d).T,
            ORIENTATIONS: below[:orientations, *self._below] / self._angle_units,
        }

    def _parts(self, covariances: Array, sizes: Array) -> _Parts:
        roots = self._left.T @ np.linalg.cholesky(covariances)
        return min(
            (self._along(turns, roots, sizes) for turns in self._turns(roots, sizes)), key=lambda own: own.misfit
        )

    def _turns(self, roots: Array, sizes: Array) -> list[Array]:
        """Each Q that may be the best. Under equal weights, two groups that cross would add up to a sphere."""
        structure, (k, d, _) = self.structure, roots.shape
        if not structure.correlated:
            return [np.eye(d)]
        weights = np.sqrt(sizes * (1 + np.sqrt(np.arange(k) / k)) / (roots**2).sum((1, 2)))
        pooled, varies = np.hstack(weights[:, None, None] * roots), structure.letters[2] == "V"
        if structure.rotates:
            own, _, _ = np.linalg.svd(roots)
            return [own] if varies else [np.linalg.svd(pooled, full_matrices=False).U, *own]
        factor = precision_factor(roots @ roots.mT if varies else pooled @ pooled.T)
        return [factor / np.linalg.diagonal(factor)[..., None, :]]

    def _along(self, turns: Array, roots: Array, sizes: Array) -> _Parts:
        volume, shape, _ = tuple(self.structure.letters)
        shapes = spreads = ((turns.mT @ roots) ** 2).sum(-1)
        if shape == "E":
            shapes = np.broadcast_to(sizes @ (spreads / _geometric_mean(spreads)), spreads.shape)
        shapes = shapes / _geometric_mean(shapes)
        volumes = (spreads / shapes).mean(1)
        if volume == "E":
            volumes = np.full(len(sizes), np.average(volumes, weights=sizes))
        logs = -np.log(volumes[:, None] * shapes) / 2 - np.log(self._right)
        return _Parts(np.broadcast_to(turns, roots.shape), logs, float(sizes @ np.log(volumes)))

    # Axes in another order, or pointing the other way, give the same covariances

    def nearest_copy(self, variables: Named, reference: Named) -> Named:
        """The coordinates that change, if any, to bring the axes nearest to those of `reference`."""
        turns = self._rotations(variables)
        order, signs = rotations.nearest_to_identity(self._rotations(reference).mT @ turns)
        if (order == np.arange(len(order))).all() and (signs > 0).all():
            return {}
        logs = variables[VOLUMES][:, None] + variables[SHAPES] @ helmert(self.structure.d)
        return self._renumbered(turns, logs, order, signs)

    def _rotations(self, variables: Named) -> Array:
        below = np.zeros((len(variables[ORIENTATIONS]), self.structure.d, self.structure.d))
        below[:, *self._below] = variables[ORIENTATIONS] * self._angle_units
        return rotations.involution(below - below.mT)

    def _renumbered(self, turns: Array, logs: Array, order: Array, signs: Array) -> Named:
        logs = logs[:, order] + np.log(self._right[order] / self._right)
        return self._packed(rotations.involution(turns[:, :, order] * signs[:, None, :]), logs)


def _geometric_mean(values: Array) -> Array:
    return np.exp(np.log(values).mean(-1, keepdims=True))
