"""The Gaussian family: its default priors, and the passage between its parameters and its graph."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from bayes.arrays import Array, Named
from bayes.families import gaussian_graph
from bayes.families.base import Components, Family, Symbol
from bayes.families.gaussian_graph import Variant
from bayes.priors import Prior

_SCALE_SHARE = 0.025
_WITHIN_TO_TOTAL = 20
_TIGHTER = {"full": ("tied", "diag"), "diag": ("spherical",)}


class Gaussian(Family):
    name = "gaussian"
    has_covariances = True
    least_prior_rows = 1e-6  # more would widen a small, tight group until it is lost

    @cached_property
    def tighter(self) -> list[Self]:
        structures = _TIGHTER.get(self.options["covariance"], ())
        return [replace(self, options=self.options | {"covariance": structure}) for structure in structures]

    @cached_property
    def variant(self) -> Variant:
        one_column = self.values.shape[1] == 1
        correlated = not one_column and self.options["covariance"] in ("full", "tied")
        return Variant(one_column, correlated, bool(np.isnan(self.values).any()))

    @staticmethod
    def build(variant: Variant, symbol: Symbol) -> Components:
        return gaussian_graph.build(variant, symbol)

    @cached_property
    def _centre(self) -> Array:
        return np.array([self.mean_of(column) for column in self.values.T])

    @cached_property
    def _centred(self) -> Array:
        """With 0 for a blank."""
        return np.nan_to_num(self.values - self._centre)

    @cached_property
    def _seen(self) -> Array:
        return np.isfinite(self.values).astype(float)

    @cached_property
    def _sds(self) -> Array:
        return np.sqrt([self.mean_of(column**2) for column in (self.values - self._centre).T])

    @cached_property
    def _unit(self) -> Array:
        """What each column is divided by; one number for all where the components are spheres."""
        return np.sqrt(self._pooled(self._sds**2))

    def _pooled(self, variances: Array) -> Array:
        if self.options["covariance"] != "spherical":
            return variances
        shape = np.ones(variances.shape[-1]) * np.square(self.options.get("units") or 1.0)
        return (variances / shape).mean(-1, keepdims=True) * shape

    def _distinct(self, by_component: Array) -> Array:
        """Of (K, D), the entries that have variables of their own."""
        structure = self.options["covariance"]
        return by_component[: 1 if structure == "tied" else None, : 1 if structure == "spherical" else None]

    def default_priors(self, k: int) -> dict[str, Prior]:
        d = self.values.shape[1] if self.variant.correlated else 1
        scale = self._pooled(np.array([self._scale(j, d, k) for j in range(self.values.shape[1])]))
        location = {"mean": np.tile(self._centre, (k, 1)), "sd": np.tile(2 * self._sds, (k, 1))}
        spread = {"df": np.full(k, d + 1.0), "scale": np.tile(scale, (k, 1))}
        return {
            "means": Prior("Normal", location, {"mean": -np.inf}),
            "covariances": Prior("inverse-Wishart", spread, {"df": d - 1}, self.options["covariance"] == "tied"),
        }

    def _scale(self, j: int, d: int, k: int) -> float:
        """ψ = max(0.025 d v, m h² / 12), for the largest tie m and the least gap h, which keeps spikes off ties.

        v is the column's variance, but at most 20 times the variance that is left within the pieces after cutting it
        at its K - 1 widest gaps: the distance between far groups says nothing about their widths.
        """
        seen = np.isfinite(self.values[:, j])
        x, inverse = np.unique(self.values[seen, j] - self._centre[j], return_inverse=True)
        counts, gaps = np.bincount(inverse, self.counts[seen]), np.diff(x)
        piece = np.searchsorted(np.sort(np.argsort(-gaps, kind="stable")[: k - 1]), np.arange(len(x)))
        within = np.average(
            (x - (np.bincount(piece, counts * x) / np.bincount(piece, counts))[piece]) ** 2, weights=counts
        )
        variance = min(self._sds[j] ** 2, _WITHIN_TO_TOTAL * within) if len(x) > k else self._sds[j] ** 2
        return max(_SCALE_SHARE * d * variance, counts.max() * gaps.min() ** 2 / 12)

    def rows(self, values: Array) -> Named:
        seen = np.isfinite(values)
        rows = {"x": np.nan_to_num((values - self._centre) / self._unit).T, "log_unit": seen @ np.log(self._unit)}
        if self.variant.blanks:
            patterns, pattern = np.unique(seen, axis=0, return_inverse=True)
            rows |= {"seen": seen.T, "patterns": patterns, "pattern": pattern}
        return rows

    def inputs(self, priors: dict[str, Prior], fixed: Named) -> Named:
        location, spread = priors["means"].settings, priors["covariances"].settings
        k, d = location["mean"].shape
        steps = np.arange(d) * self.variant.correlated
        df = self._distinct(spread["df"][:, None] - steps)
        below = np.tril_indices(d, -1)
        return {
            "centre": (location["mean"] - self._centre) / self._unit,
            "width": location["sd"] / self._unit,
            "df": df,
            "root_scale": np.sqrt(self._pooled(spread["scale"])) / self._unit,
            "variable_of": np.broadcast_to(np.arange(df.size).reshape(df.shape), (k, d)).ravel(),
            "owner": np.arange(k) % len(df),
            "jacobian_power": self._distinct(np.tile((d if self.variant.correlated else 1) + steps + 3, (k, 1))) / 2,
            "below_zero": np.zeros((len(df), len(below[0]))),
            "below_places": np.ravel_multi_index(below, (d, d)),
        }

    def coordinates(self, parameters: Named, priors: dict[str, Prior], margin: float) -> Named:
        root_scale = np.sqrt(self._pooled(priors["covariances"].settings["scale"]))
        scaled = parameters["covariances"] / root_scale[:, :, None] / root_scale[:, None, :]
        found = {"means": (parameters["means"] - self._centre) / self._unit}
        if not self.variant.correlated:
            return found | {"squares": -np.log(self._distinct(np.diagonal(scaled, axis1=1, axis2=2)))}
        factor, known = np.full(scaled.shape, np.nan), np.isfinite(scaled).all((1, 2))
        # Reversing the columns turns the covariance's Cholesky factor into the inverse of the precision's.
        factor[known] = np.linalg.inv(np.linalg.cholesky(scaled[known, ::-1, ::-1])).swapaxes(1, 2)[:, ::-1, ::-1]
        squares = 2 * np.log(np.diagonal(factor, axis1=1, axis2=2))
        below = factor[:, *np.tril_indices(len(self._unit), -1)]
        return found | {"squares": self._distinct(squares), "below": self._distinct(below)}

    def parameters(self, outputs: Named) -> Named:
        if self.variant.correlated:
            inverse = np.linalg.inv(outputs["factor"]) * self._unit
            covariances = inverse.swapaxes(-1, -2) @ inverse
        else:
            covariances = (self._unit / outputs["factor"])[..., None] ** 2 * np.eye(len(self._unit))
        return {"means": self._centre + self._unit * outputs["means"], "covariances": covariances}

    def summarise(self, shares: Array, priors: dict[str, Prior], prior_rows: float) -> Named:
        """A blank cell counts as the group's mean, and adds the group's variance."""
        x, seen, sizes = self._centred, self._seen, shares.sum(1)[:, None]
        observed = shares @ seen + 1e-3 * prior_rows
        means = shares @ x / observed
        gaps = (x - means[:, None]) * seen
        scatter, diagonal = (gaps.mT * shares[:, None]) @ gaps, np.eye(x.shape[1])
        spread = priors["covariances"].settings
        unseen = np.diagonal(scatter, axis1=1, axis2=2) * np.maximum(sizes / observed - 1, 0)
        scatter = scatter + (unseen + prior_rows * spread["scale"])[:, None] * diagonal
        sizes = sizes + prior_rows * spread["df"][:, None]
        if self.options["covariance"] == "tied":
            scatter, sizes = np.broadcast_to(scatter.sum(0), scatter.shape), sizes.sum(keepdims=True)
        covariances = scatter / sizes[..., None]
        if not self.variant.correlated:
            covariances = self._pooled(np.diagonal(covariances, axis1=1, axis2=2))[:, None] * diagonal
        return {"means": self._centre + means, "covariances": covariances}

    def positions(self) -> Array:
        return self._centred
