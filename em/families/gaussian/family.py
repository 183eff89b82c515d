"""Measurements: log f(x) = -(D log 2π + log|Σ| + (x - μ)ᵀ Σ⁻¹ (x - μ)) / 2, over a row's observed cells."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from em.arrays import Array, Parameters
from em.data import cells
from em.data.dependence import refuse_collinear, refuse_redundant
from em.data.rows import Block, Data
from em.families.gaussian import kernels, patches
from em.families.gaussian.blanks import Blanks
from em.families.gaussian.structured import Structured
from em.model import wishart
from em.model.covariance import variances
from em.model.priors import Distribution, Prior
from em.names import FamilyName
from em.phrases import option, some_of
from em.structures import Part

_NO_BLANKS = Blanks.none()
_FEW_BLANKS = 0.2  # of a row's cells
_RATING_LEVELS = 11  # the longest usual scale runs from 0 to 10
_ROWS_A_LEVEL = 5  # with fewer, a column has few values only because the table is short


@dataclass(frozen=True)
class Gaussian(Structured):
    """Any number of numeric columns. Parameters: `means` (K, D) and `covariances` (K, D, D) for every structure."""

    name = FamilyName.GAUSSIAN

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

    def neutral(self, data: Data) -> Parameters:
        (covariance,) = self._covariance.nearest(np.diag(np.nanvar(data.values, axis=1))[None], np.ones(1))
        return {"means": np.nanmean(data.values, axis=1), "covariances": covariance}

    def _flat(self, parameters: Parameters) -> tuple[Array, Array, bool]:
        d = len(self.columns)
        means, covariances = (np.array(parameters[name], float, order="C") for name in ("means", "covariances"))
        return means.reshape(-1, d), covariances.reshape(-1, d, d), self._diagonal

    def _blanks(self, flat: tuple[Array, Array, bool], block: Block, shares: Array | None = None) -> Blanks:
        return Blanks.of(block, flat[0], kernels.precisions(*flat), shares) if block.has_blanks else _NO_BLANKS

    def _filled_in(self, parameters: Parameters, block: Block) -> tuple[Array, Blanks]:
        """The log-density of each row with its blank cells at their means, (M, rows)."""
        flat, rows = self._flat(parameters), block.rows
        blanks = self._blanks(flat, block)
        return kernels.log_density(block.values, rows.start, rows.stop, blanks.cells, blanks.means, *flat), blanks

    def block_log_density(self, parameters: Parameters, block: Block) -> Array:
        out, blanks = self._filled_in(parameters, block)
        if len(blanks.cells):
            out -= block.by_row(blanks.log_peaks)
        return out.reshape(*parameters["means"].shape[:-1], -1)

    def statistics(self, parameters: Parameters, block: Block, responsibilities: Array) -> Parameters:
        return self._moments(parameters, block, responsibilities, responsibilities)

    def _moments(self, parameters: Parameters, block: Block, of_rows: Array, of_blanks: Array) -> Parameters:
        """About each component's current mean: raw moments would lose every digit at a large offset.

        The rows are weighted by `of_rows`, and the covariance of their blank cells by `of_blanks`.
        """
        flat, rows = self._flat(parameters), block.rows
        (means, _, diagonal), blanks = flat, self._blanks(flat, block, of_blanks.reshape(-1, block.size))
        shares = of_rows.reshape(-1, block.size)
        sums, scatter = kernels.moments(
            block.values, rows.start, rows.stop, blanks.cells, blanks.means, means, diagonal, shares
        )
        scatter += blanks.scatter
        return {
            "sum": sums.reshape(parameters["means"].shape),
            "scatter": scatter.reshape(parameters["covariances"].shape),
        }

    def maximise(self, parameters: Parameters, statistics: Parameters, fixed: Parameters) -> Parameters:
        """The rows' `weight` in the mean is their `size`, unless the statistics say otherwise."""
        size = statistics["size"]
        weight = statistics.get("weight", size)[..., None]
        to_centroid = np.where(weight > 0, statistics["sum"] / weight, 0)
        means = centroids = parameters["means"] + to_centroid
        if "prior_mean" in statistics:
            means = parameters["means"] + _move_under_prior(parameters, statistics)
        if "means" in fixed:
            means = np.where(np.isnan(fixed["means"]), means, fixed["means"])
        scatter = statistics["scatter"] + weight[..., None] * (_outer(means - centroids) - _outer(to_centroid))
        covariances = self._covariance.nearest(scatter / size[..., None, None], size, parameters["covariances"])
        return {"means": means, "covariances": covariances}

    def score(self, parameters: Parameters, statistics: Parameters) -> Parameters:
        """∂/∂μ = Σ⁻¹ sum and ∂/∂Σ = Σ⁻¹ (scatter - size Σ) Σ⁻¹ / 2."""
        covariances = parameters["covariances"]
        precisions = kernels.precisions(*self._flat(parameters)).reshape(covariances.shape)
        excess = (statistics["scatter"] - statistics["size"][..., None, None] * covariances) / 2
        of_means = np.matvec(precisions, statistics["sum"])
        if "prior_mean" in statistics:
            of_means += (statistics["prior_mean"] - parameters["means"]) / statistics["prior_sd"] ** 2
        return {"means": of_means, "covariances": precisions @ excess @ precisions}

    def priors(self, data: Data, k: int) -> dict[str, Distribution]:
        return {
            "means": wishart.around(data.values, data.multiplicities),
            "covariances": wishart.InverseWishart.default(self._covariance, data.values, data.multiplicities, k),
        }

    def with_prior(self, statistics: Parameters, prior: Prior) -> Parameters:
        of_covariances = cast(wishart.InverseWishart, prior.of("covariances"))
        return statistics | {
            "weight": statistics.get("weight", statistics["size"]),
            "size": statistics["size"] + of_covariances.extra_rows,
            "scatter": statistics["scatter"] + of_covariances.extra_scatter,
            "prior_mean": prior.settings["means"]["mean"],
            "prior_sd": prior.settings["means"]["sd"],
        }

    def features(self, values: Array) -> Array:
        return values

    def simulate_like(self, component: Parameters, like: Array, rng: np.random.Generator) -> Array:
        noise = np.linalg.cholesky(component["covariances"]) @ rng.standard_normal(like.shape)
        return component["means"][:, None] + noise

    def overall(self, parameters: Parameters) -> dict[str, Array]:
        weights, means = parameters["weights"][..., None], parameters["means"]
        mean = (weights * means).sum(-2)
        within = variances(parameters["covariances"])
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
            for p in patches.patches(rows, most, self.parts.volume == Part.VARYING, rng)
        ]

    def why_too_few_rows(self, k: int, data: Data) -> str | None:
        """A covariance is singular unless its rows outnumber its columns, beside one row for each mean."""
        volume, shape, _ = self.parts
        d = 1 if self._diagonal else len(self.columns)
        own = d if shape == Part.VARYING else int(volume == Part.VARYING)
        needed = k + max(d, k * own)
        if data.n_observations >= needed:
            return None
        others = " or ".join(family.covariance for family in self.tighter if not family.parts.curved)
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
        if not self._covariance.turns_freely:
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


def _move_under_prior(parameters: Parameters, statistics: Parameters) -> Array:
    """To the means that are best under the present covariances, solved for in the prior's sds."""
    sd = statistics["prior_sd"]
    covariances = np.nan_to_num(parameters["covariances"] / _outer(sd))
    pull = statistics["sum"] / sd + np.matvec(covariances, (statistics["prior_mean"] - parameters["means"]) / sd)
    system = covariances + statistics["weight"][..., None, None] * np.eye(sd.shape[-1])
    return sd * np.linalg.solve(system, pull[..., None])[..., 0]


def _outer(vectors: Array) -> Array:
    return vectors[..., :, None] * vectors[..., None, :]
