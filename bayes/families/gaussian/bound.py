"""The Gaussian family on its rows. The compiled graph sees standardised columns."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from bayes.arrays import Array, Named, Symbol
from bayes.families.bound import BoundFamily, Components, Observed, all_rows, without_lone_axis
from bayes.families.gaussian import density
from bayes.families.gaussian.conjugate import of_normals
from bayes.families.gaussian.covariances import InverseWishart, Structure
from bayes.families.gaussian.curved import ORIENTATIONS, SHAPES, VOLUMES, CurvedInverseWishart
from bayes.families.gaussian.family import Gaussian, moments
from bayes.gibbs.sweeps import Conjugate
from bayes.priors import Prior
from bayes.twin import TOUCHING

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
        return self.family.priors(self.values, self.counts)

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
        structure = self._structure
        return type(self), structure.d == 1, structure.correlated, structure.curved, structure.rotates, self._has_blanks

    def build(self, symbol: Symbol) -> Components:
        _, components = self._as_normal(symbol)
        return components

    def _as_normal(self, symbol: Symbol) -> tuple[density.Whitened, Components]:
        means = self.priors["means"].symbolic("means", symbol).variable("means")
        precision, x = self._covariances_prior.precision(symbol), symbol("x", 2)
        seen = symbol("seen", 2) if self._has_blanks else None
        if self._structure.d == 1:
            whitened = density.of_one_column(x, means, precision)
        elif not self._structure.correlated:
            whitened = density.of_cells(x, means, precision, seen)
        elif seen is None:
            whitened = density.of_complete_rows(x, means, precision)
        else:
            patterns, pattern = symbol("patterns", 2), symbol("pattern", 1, "int64")
            whitened = density.of_observed_cells(x, means, precision, seen, patterns, pattern)
        log_density = whitened.normal_log_density - symbol("log_unit", 1)
        outputs = {"means": means, "factor": precision.factor}
        return whitened, Components(log_density, outputs, precision.to_reported, precision.of_chart)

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
        return prior.with_settings(standardised).inputs("means") | self._covariances_prior.graph_inputs(self._unit)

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
        if self._structure.curved:
            return None
        return of_normals((self.values - self._centre) / self._unit, self.counts, self.inputs(self.held), places, free)

    @property
    def charted(self) -> tuple[str, ...]:
        is_free = np.isnan(self.held["covariances"]).all()
        return (VOLUMES, SHAPES, ORIENTATIONS) if self._structure.rotates and is_free else ()

    def nearest_copy(self, variables: Named, reference: Named) -> Named:
        return cast(CurvedInverseWishart, self._covariances_prior).nearest_copy(variables, reference)

    # The starts

    @cached_property
    def tighter(self) -> list["BoundGaussian"]:
        found = []
        for letters in self._structure.tighter if self._structure.d > 1 else ():
            family = replace(self.family, covariance=letters)
            prior = family.priors(self.values, self.counts)["covariances"].with_settings(
                self._covariances_prior.settings
            )
            priors = self.priors | {"covariances": prior}
            found.append(type(self)(family, self.values, self.counts, self.k, priors, self.fixed, self.leans_on_prior))
        return found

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
        covariances = self._covariances_prior.nearest(scatter / sizes[..., None], sizes.ravel())
        return {"means": self._centre + means, "covariances": covariances}
