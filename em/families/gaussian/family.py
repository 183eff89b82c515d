"""Measurements: log f(x) = -(D log 2π + log|Σ| + (x - μ)ᵀ Σ⁻¹ (x - μ)) / 2, over a row's observed cells."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from em.arrays import Array, Parameters
from em.data import cells
from em.data.dependence import refuse_collinear, refuse_redundant
from em.data.rows import Block, Data
from em.errors import InputError, unknown
from em.families.gaussian import forms, kernels, patches
from em.model.covariance import Covariance, Location
from em.model.family import Family
from em.names import FamilyName, Structure
from em.phrases import option, some_of

_TIGHTER: dict[str, tuple[Structure, ...]] = {
    Structure.FULL: (Structure.TIED, Structure.DIAG),
    Structure.DIAG: (Structure.SPHERICAL,),
}
_OFF_STRUCTURE = 1e-5  # as a correlation: what printing six digits can leave
_FEW_BLANKS = 0.2  # of a row's cells
_RATING_LEVELS = 11  # the longest usual scale runs from 0 to 10
_ROWS_A_LEVEL = 5  # with fewer, a column has few values only because the table is short


@dataclass(frozen=True)
class Gaussian(Family):
    """Any number of numeric columns. Parameters: `means` (K, D) and `covariances` (K, D, D) for every structure."""

    covariance: str = "full"
    units: tuple[float, ...] = field(default=(), kw_only=True)
    """For `spherical`: the components are spheres once each column is divided by its unit."""
    name = FamilyName.GAUSSIAN
    one_column = False
    discrete = False

    def __post_init__(self) -> None:
        if self.covariance not in list(Structure):
            raise unknown("covariance structure", self.covariance, Structure)

    @property
    def title(self) -> str:
        title = f"gaussian, {self.covariance} covariance"
        return f"{title} in scaled units" if self.units else title

    @property
    def _diagonal(self) -> bool:
        return self.covariance in (Structure.DIAG, Structure.SPHERICAL) or len(self.columns) == 1

    @cached_property
    def parameters(self) -> tuple[Location, Covariance]:
        names = self.columns
        sphere = tuple(np.square(self.units or np.ones(len(names)))) if self.covariance == Structure.SPHERICAL else None
        covariances = Covariance(
            "covariances",
            {"column": names, "column_2": names},
            shared=self.covariance == Structure.TIED,
            correlated=not self._diagonal,
            sphere=sphere,
        )
        means = Location("means", {"column": names}, _mean_labels(names))
        return means, replace(covariances, labels=_covariance_labels(names, covariances))

    def bind(self, table: Mapping[str, Array], columns: tuple[str, ...]) -> Self:
        return replace(self, columns=columns)

    def encode(self, table: Mapping[str, Array]) -> Array:
        values = np.empty((len(self.columns), len(table[self.columns[0]])))
        for name, out in zip(self.columns, values, strict=True):
            cells.numbers(table[name], name, out)
        return values

    def check(self, data: Data) -> None:
        refuse_redundant(data, self.columns)
        if not self._diagonal:
            refuse_collinear(data, self.columns)

    @property
    def other_names(self) -> Mapping[str, tuple[str, ...]]:
        return {"covariances": forms.SPREADS[1:]}

    def translate(self, given: dict[str, Any], lead: tuple[int, ...]) -> dict[str, Any]:
        out = forms.translate(given, lead, len(self.columns), self.covariance)
        if "covariances" in out:
            given_form = out["covariances"]
            own_form = self._constrained(given_form, np.ones(lead))
            sds = np.sqrt(np.diagonal(own_form, axis1=-2, axis2=-1))
            if self.covariance == Structure.TIED and np.isnan(own_form).any() and not np.isnan(given_form).all():
                raise InputError("a tied covariance is given for all components or for none")
            if (np.abs(given_form - own_form) > _OFF_STRUCTURE * sds[..., None] * sds[..., None, :]).any():
                raise InputError(f"the covariances are not symmetric and {self.covariance}; see {option('covariance')}")
            out["covariances"] = np.where(np.isnan(given_form), np.nan, own_form)
        return out

    def unchecked(self, name: str, given: Any, lead: tuple[int, ...]) -> tuple[str, Array]:
        _, values = super().unchecked(name, given, lead)
        if name == "means":
            return name, forms.as_means(values, lead, len(self.columns))
        if name in forms.SPREADS:
            return "covariances", forms.as_covariances(name, self._as_matrices(name, values, lead))
        return name, values

    def carried_errors(self, name: str, given: Array, errors: Array, lead: tuple[int, ...]) -> tuple[str, Array]:
        if name not in forms.SPREADS:
            return super().carried_errors(name, given, errors, lead)
        matrices, errors = self._as_matrices(name, given, lead), self._as_matrices(name, errors, lead)
        return "covariances", forms.covariance_errors(name, matrices, errors)

    def _as_matrices(self, name: str, values: Array, lead: tuple[int, ...]) -> Array:
        return forms.as_matrices(name, values, lead, len(self.columns), self.covariance)

    def neutral(self, data: Data) -> Parameters:
        variances = self._constrained(np.diag(np.nanvar(data.values, axis=1))[None], np.ones(1))[0]
        return {"means": np.nanmean(data.values, axis=1), "covariances": variances}

    def _flat(self, parameters: Parameters) -> tuple[Array, Array, bool]:
        d = len(self.columns)
        means, covariances = (np.array(parameters[name], float, order="C") for name in ("means", "covariances"))
        return means.reshape(-1, d), covariances.reshape(-1, d, d), self._diagonal

    def block_log_density(self, parameters: Parameters, block: Block) -> Array:
        out = kernels.log_density(block.values, block.edges, *self._flat(parameters))
        return out.reshape(*parameters["means"].shape[:-1], -1)

    def statistics(self, parameters: Parameters, block: Block, responsibilities: Array) -> Parameters:
        """Moments about each component's current mean: raw moments would lose every digit at a large offset."""
        flat = responsibilities.reshape(-1, responsibilities.shape[-1])
        sums, scatter = kernels.moments(block.values, block.edges, *self._flat(parameters), flat)
        return {
            "sum": sums.reshape(parameters["means"].shape),
            "scatter": scatter.reshape(parameters["covariances"].shape),
        }

    def maximise(self, parameters: Parameters, statistics: Parameters, fixed: Parameters) -> Parameters:
        size = statistics["size"]
        to_centroid = np.where(size[..., None] > 0, statistics["sum"] / size[..., None], 0)
        means = parameters["means"] + to_centroid
        covariances = statistics["scatter"] / size[..., None, None] - _outer(to_centroid)
        if "means" in fixed:
            covariances += _outer(np.nan_to_num(means - fixed["means"]))
        return {"means": means, "covariances": self._constrained(covariances, size)}

    def _constrained(self, covariances: Array, size: Array) -> Array:
        """The nearest covariances of this structure, in the M-step's sense."""
        if self.covariance == Structure.TIED:
            weights = (size / size.sum(-1, keepdims=True))[..., None, None]
            pooled = np.where(weights > 0, weights * covariances, 0).sum(-3, keepdims=True)
            covariances = np.broadcast_to(pooled, covariances.shape)
        if not self._diagonal:
            return (covariances + covariances.swapaxes(-1, -2)) / 2
        variances = np.diagonal(covariances, axis1=-2, axis2=-1)
        if self.covariance == Structure.SPHERICAL:
            squares = np.square(self.units or 1.0)
            variances = (variances / squares).mean(-1, keepdims=True) * squares
        return variances[..., None] * np.eye(len(self.columns))

    def score(self, parameters: Parameters, statistics: Parameters) -> Parameters:
        """∂/∂μ = Σ⁻¹ sum and ∂/∂Σ = Σ⁻¹ (scatter - size Σ) Σ⁻¹ / 2."""
        covariances = parameters["covariances"]
        precisions = kernels.precisions(*self._flat(parameters)).reshape(covariances.shape)
        excess = (statistics["scatter"] - statistics["size"][..., None, None] * covariances) / 2
        return {"means": np.matvec(precisions, statistics["sum"]), "covariances": precisions @ excess @ precisions}

    def features(self, values: Array) -> Array:
        return values

    def simulate_like(self, component: Parameters, like: Array, rng: np.random.Generator) -> Array:
        noise = np.linalg.cholesky(component["covariances"]) @ rng.standard_normal(like.shape)
        return component["means"][:, None] + noise

    def overall(self, parameters: Parameters) -> dict[str, Array]:
        weights, means = parameters["weights"][..., None], parameters["means"]
        mean = (weights * means).sum(-2)
        within = np.diagonal(parameters["covariances"], axis1=-2, axis2=-1)
        variance = (weights * (within + (means - mean[..., None, :]) ** 2)).sum(-2)
        return {
            f"overall {what} {name}": value[..., j]
            for what, value in (("mean", mean), ("variance", variance))
            for j, name in enumerate(self.columns)
        }

    def constant(self, data: Data) -> float:
        return float(-np.log(2 * np.pi) / 2 * np.isfinite(data.values).sum(0) @ data.multiplicities)

    def spread(self, parameters: Parameters) -> Array:
        return parameters["covariances"]

    @property
    def tighter(self) -> tuple[Self, ...]:
        if len(self.columns) == 1:  # all the structures but `tied` are the same
            return () if self.covariance == Structure.TIED else (replace(self, covariance=Structure.TIED),)
        return tuple(replace(self, covariance=structure) for structure in _TIGHTER.get(self.covariance, ()))

    @np.errstate(divide="ignore")
    def overlooked(self, parameters: Parameters, data: Data, most: int, rng: np.random.Generator) -> list[Parameters]:
        """A blank cell counts as its component's mean. Rows with many would pile up there, and are left out."""
        steps = np.array([resolution.step for resolution in data.resolutions])
        data = data.take(np.flatnonzero(np.isnan(data.values).mean(0) <= _FEW_BLANKS)) if len(data.breaks) else data
        if data.size < 2:
            return []
        weights, means = parameters["weights"], parameters["means"]
        pooled, centre, values = np.tensordot(weights, parameters["covariances"], 1), weights @ means, data.values
        if np.isnan(values).any():
            nearest = (np.log(weights)[:, None] + self.block_log_density(parameters, data.block())).argmax(0)
            values = np.where(np.isnan(values), means.T[:, nearest], values)
        terms = np.log(weights)[:, None] + self.block_log_density(parameters, Data(values).block())
        root = np.linalg.cholesky(pooled)
        log_density = np.logaddexp.reduce(terms[weights > 0]) + np.log(np.diag(root)).sum()
        whiten = np.linalg.inv(root)
        step_variance = np.mean(whiten**2 @ steps**2) / 2
        rows = patches.Rows((values.T - centre) @ whiten.T, data.multiplicities, log_density, step_variance)
        return [
            {"weights": np.array(p.weight), "means": centre + root @ p.centre, "covariances": p.variance * pooled}
            for p in patches.patches(rows, most, self.covariance != Structure.TIED, rng)
        ]

    def why_too_few_rows(self, k: int, data: Data) -> str | None:
        """A covariance is singular unless its rows outnumber its columns, beside one row for each mean."""
        d = 1 if self._diagonal else len(self.columns)
        needed = k + d if self.covariance == Structure.TIED else k * (d + 1)
        if data.n_observations >= needed:
            return None
        others = " or ".join(family.covariance for family in self.tighter)
        advice = f"Try a smaller K or a {others} covariance." if others else "Try a smaller K."
        return (
            f"{k} components with {self.covariance} covariance need at least {needed:,} rows of these columns, "
            f"and there are {data.n_observations:,.0f}. {advice}"
        )

    def why_unsuited(self, data: Data) -> str | None:
        most = min(_RATING_LEVELS, data.n_observations / _ROWS_A_LEVEL)
        levels = {name: r.n_levels for name, r in zip(self.columns, data.resolutions, strict=True)}
        if not (rated := {name: n for name, n in levels.items() if n <= most}):
            return None
        advice = "Fit them with the categorical family" if len(rated) > 1 else "Fit it with the categorical family"
        if len(rated) < len(self.columns):
            advice += ", apart from the measurements"
        return (
            f"There are at most {max(rated.values())} different values in {some_of(list(map(repr, rated)))}, as on a "
            f"rating scale. Gaussian components then tend to copy the levels rather than find groups. {advice}."
        )

    def left_out_log_density(self, parameters: Parameters, block: Block, part: Array) -> Array:
        """A rank-one downdate of the covariance. Doubling the covariance reveals the squared distance q."""
        logs = self.block_log_density(parameters, block)
        if self._diagonal or self.covariance == Structure.TIED:
            return logs
        d = np.isfinite(block.values[:, block.edges[0] : block.edges[-1]]).sum(0)
        doubled = self.block_log_density(parameters | {"covariances": 2 * parameters["covariances"]}, block)
        q, a = 4 * (doubled - logs + d * np.log(2) / 2), part / (1 - part)
        rest = np.maximum(1 - a * q, 1e-9)
        return logs + (q - q * (1 + a) / rest - np.log(rest) - d * np.log1p(a)) / 2

    def why_unidentified(self, k: int, n_free: int, fixed: Parameters, data: Data) -> str | None:
        """Gaussian mixtures are identifiable (Yakowitz and Spragins 1968), if each free covariance is ever observed."""
        if self._diagonal or not len(data.breaks) or not np.isnan(fixed.get("covariances", np.nan)).any():
            return None
        seen = np.isfinite(data.values[:, [0, *data.breaks]])
        if not len(never_together := np.argwhere(~(seen @ seen.T))):
            return None
        first, second = (self.columns[j] for j in never_together[0])
        return (
            f"No row has both {first!r} and {second!r}, so nothing determines their covariance. "
            f"Use {option('covariance', 'diag')}, or leave one out."
        )


def _mean_labels(names: tuple[str, ...]) -> dict[tuple[int, ...], str]:
    return {(i,): f"mean[{{k}}] {name}" if len(names) > 1 else "mean[{k}]" for i, name in enumerate(names)}


def _covariance_labels(names: tuple[str, ...], covariances: Covariance) -> dict[tuple[int, ...], str]:
    component = "" if covariances.shared else "[{k}]"
    if covariances.n_free == 1:
        return {(0, 0): f"variance{component}"}
    return {
        (i, j): f"variance{component} {names[i]}" if i == j else f"covariance{component} {names[i]}, {names[j]}"
        for i, j in covariances.free_entries
    }


def _outer(vectors: Array) -> Array:
    return vectors[..., :, None] * vectors[..., None, :]
