"""The Gaussian family on its rows. The compiled graph sees standardised columns."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes.arrays import Array, Named, Symbol, Tensor
from bayes.families.bound import BoundFamily, Components, Observed, all_rows, without_lone_axis
from bayes.families.gaussian import density
from bayes.families.gaussian.conjugate import of_normals
from bayes.families.gaussian.covariances import SQUARES, InverseWishart, Structure
from bayes.families.gaussian.family import Gaussian, moments
from bayes.gibbs.sweeps import Conjugate
from bayes.priors import Prior
from bayes.twin import TOUCHING

_TIGHTER = {"full": ("tied", "diag"), "diag": ("spherical",)}
_WIDER = 9.0  # three times the standard deviation takes in the rows that a component has to stretch for
_ROWS_AT_CENTRE = 1e-3  # for each row of the prior: gives an empty group a mean, and moves no other's


class BoundGaussian(BoundFamily[Gaussian]):
    has_covariances = True
    least_prior_rows = 1e-6  # more would widen a small, tight group until it is lost

    @cached_property
    def _structure(self) -> Structure:
        return self.family.structure(self.values.shape[1])

    @property
    def _covariances_prior(self) -> InverseWishart:
        return cast(InverseWishart, self.priors["covariances"])

    @cached_property
    def _has_blanks(self) -> bool:
        return bool(np.isnan(self.values).any())

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        return moments(self.values, self.counts)

    @property
    def _centre(self) -> Array:
        centre, _ = self._moments
        return centre

    @cached_property
    def _unit(self) -> Array:
        """What each column is divided by; one number for all where the components are spheres."""
        _, variances = self._moments
        return np.sqrt(self._structure.pooled(variances))

    @cached_property
    def _centred(self) -> Array:
        """With 0 for a blank."""
        return np.nan_to_num(self.values - self._centre)

    @cached_property
    def _seen(self) -> Array:
        return np.isfinite(self.values).astype(float)

    # The statement

    def default_priors(self) -> dict[str, Prior]:
        return self.family.priors(self.values, self.counts, self.k)

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        d = self._structure.d
        return {"means": (d,), "covariances": (d, d)}

    def observed(self, values: Array) -> list[Observed]:
        """Rows with equally many cells share a variable, so there are at most D however many patterns of blanks."""
        seen = np.isfinite(values)
        if seen.all():
            return all_rows(without_lone_axis(values))
        cells, found = seen.sum(1), []
        for n in np.unique(cells[cells > 0])[::-1].tolist():
            rows = np.flatnonzero(cells == n)
            if n == self._structure.d:
                found.append(Observed(rows, without_lone_axis(values[rows])))
                continue
            _, columns = np.nonzero(seen[rows])
            x = values[rows][seen[rows]].reshape(-1, n)
            found.append(Observed(rows, x, {"columns": columns.reshape(-1, n)}, f"observed_in_{n}"))
        return found

    # The compiled graph

    @property
    def key(self) -> Hashable:
        return type(self), self._structure.d == 1, self._structure.correlated, self._has_blanks

    def build(self, symbol: Symbol) -> Components:
        means = self.priors["means"].symbolic("means", symbol).variable("means")
        factor = self._covariances_prior.precision_factor(symbol)
        log_density = self._log_density(symbol("x", 2), means, factor, symbol) - symbol("log_unit", 1)
        to_reported = (symbol("jacobian_power", 2) * pt.log(pm.modelcontext(None)[SQUARES])).sum()
        return Components(log_density, {"means": means, "factor": factor}, to_reported)

    def _log_density(self, x: Tensor, means: Tensor, factor: Tensor, symbol: Symbol) -> Tensor:
        if self._structure.d == 1:
            return density.of_cells(x[0], means[:, 0, None], factor[:, 0, None])
        if not self._structure.correlated:
            cells = density.of_cells(x, means[:, :, None], factor[:, :, None])
            return (cells * symbol("seen", 2) if self._has_blanks else cells).sum(1)
        if not self._has_blanks:
            return density.of_complete_rows(x, means, factor)
        seen, patterns, pattern = symbol("seen", 2), symbol("patterns", 2), symbol("pattern", 1, "int64")
        return density.of_observed_cells(x, means, factor, seen, patterns, pattern)

    def rows(self, values: Array) -> Named:
        seen = np.isfinite(values)
        rows = {"x": np.nan_to_num((values - self._centre) / self._unit).T, "log_unit": seen @ np.log(self._unit)}
        if self._has_blanks:
            patterns, pattern = np.unique(seen, axis=0, return_inverse=True)
            rows |= {"seen": seen.T, "patterns": patterns, "pattern": pattern}
        return rows

    def inputs(self, held: Named) -> Named:
        prior = self.priors["means"]
        standardised = {
            "mean": (prior.settings["mean"] - self._centre) / self._unit,
            "sd": prior.settings["sd"] / self._unit,
        }
        return prior.with_settings(standardised).inputs("means") | self._covariances_prior.bartlett_inputs(self._unit)

    def coordinates(self, parameters: Named, margin: float) -> Named:
        means = (parameters["means"] - self._centre) / self._unit
        return {"means": means} | self._covariances_prior.coordinates(parameters["covariances"])

    def held_coordinates(self, held: Named) -> Named:
        return self.coordinates(held, TOUCHING)

    def parameters(self, outputs: Named) -> Named:
        if self._structure.correlated:
            inverse = np.linalg.inv(outputs["factor"]) * self._unit
            covariances = inverse.mT @ inverse
        else:
            covariances = (self._unit / outputs["factor"])[..., None] ** 2 * np.eye(self._structure.d)
        return {"means": self._centre + self._unit * outputs["means"], "covariances": covariances}

    def conjugate(self, places: Named, free: Array) -> Conjugate | None:
        return of_normals((self.values - self._centre) / self._unit, self.counts, self.inputs(self.held), places, free)

    # The starts

    @cached_property
    def tighter(self) -> list["BoundGaussian"]:
        structures = _TIGHTER.get(self.family.covariance, ())
        return [
            BoundGaussian(replace(self.family, covariance=structure), self.values, self.counts, self.k, self.priors)
            for structure in structures
        ]

    def widened(self, parameters: Named) -> Named:
        return parameters | {"covariances": _WIDER * parameters["covariances"]}

    def positions(self) -> Array:
        return self._centred

    def summarise(self, counts: Array, prior_rows: float, near: Named | None) -> Named:
        """A blank cell counts as the group's mean, and adds the group's variance."""
        prior, identity = self.priors["covariances"].settings, np.eye(self._structure.d)
        sizes = counts.sum(1)[:, None]
        observed = counts @ self._seen + _ROWS_AT_CENTRE * prior_rows
        means = counts @ self._centred / observed
        gaps = (self._centred - means[:, None]) * self._seen
        scatter = (gaps.mT * counts[:, None]) @ gaps
        unseen = np.diagonal(scatter, axis1=1, axis2=2) * np.maximum(sizes / observed - 1, 0)
        scatter = scatter + (unseen + prior_rows * prior["scale"])[:, None] * identity
        sizes = sizes + prior_rows * prior["df"][:, None]
        if self._structure.tied:
            scatter, sizes = np.broadcast_to(scatter.sum(0), scatter.shape), sizes.sum(keepdims=True)
        covariances = scatter / sizes[..., None]
        if not self._structure.correlated:
            covariances = self._structure.pooled(np.diagonal(covariances, axis1=1, axis2=2))[:, None] * identity
        return {"means": self._centre + means, "covariances": covariances}
