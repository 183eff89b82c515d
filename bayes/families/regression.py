"""coefficients ~ Normal; the response is normal, Poisson or binomial about offset + intercept + Σ slope × term.

The fields are the response's, the offset, and then the terms.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import expit, gammaln

from bayes import terms as linear
from bayes.arrays import Array, Named, Symbol, Tensor
from bayes.families.bound import BoundFamily, Components, Frame, Observed, all_rows, or_held
from bayes.family import Family
from bayes.priors import InverseChi, Prior
from bayes.terms import CentredNormal

_HIGHEST = 300.0  # a log-rate; a row that the component does not hold then has a slope of 0 × something finite
_FRESH_STEPS, _FURTHER_STEPS = 8, 2  # of a summary: from the overall level, and from the summary of similar groups
_RIDGE = 0.1  # on the standardised coefficients, for each row of the prior


@dataclass(frozen=True)
class Regression(Family):
    """The prior's intercept is at `centre`, which has a value for each term."""

    centre: Sequence[float]

    def priors(self, x: Array) -> dict[str, Prior]:
        return {"coefficients": CentredNormal(self.centre)}


@dataclass(frozen=True)
class LinearRegression(Regression):
    tied: bool = False

    def priors(self, x: Array) -> dict[str, Prior]:
        return super().priors(x) | {"sds": _SharedInverseChi() if self.tied else InverseChi()}

    def component(self, coefficients: Tensor, sds: Tensor, offset: Tensor, terms: Tensor) -> Tensor:
        return pm.Normal.dist(offset + linear.linear_predictor(coefficients, terms), sds)


@dataclass(frozen=True)
class PoissonRegression(Regression):
    def component(self, coefficients: Tensor, offset: Tensor, terms: Tensor) -> Tensor:
        return pm.Poisson.dist(pt.exp(pt.minimum(offset + linear.linear_predictor(coefficients, terms), _HIGHEST)))


@dataclass(frozen=True)
class LogisticRegression(Regression):
    def component(self, coefficients: Tensor, offset: Tensor, terms: Tensor, trials: Tensor) -> Tensor:
        return pm.Binomial.dist(trials, logit_p=offset + linear.linear_predictor(coefficients, terms))


class _SharedInverseChi(InverseChi):
    def variable(self, name: str, *, dims: tuple[str, ...] | None = None, shape: Tensor = None) -> Tensor:
        shared = InverseChi.variable(self.of(np.array(0)), f"{name}_shared")
        return pm.Deterministic(name, shared * np.ones(len(self.settings["df"])), dims=dims)


class BoundRegression[F: Regression](BoundFamily[F]):
    """The compiled graph has the centred coefficients for its variable. A summary works on standardised terms."""

    @abstractmethod
    def _response(self, values: Array) -> Named:
        """The response as `observed`, and what else the graph takes of it."""

    @abstractmethod
    def _log_density(self, linear_predictor: Tensor, symbol: Symbol) -> Components: ...

    @abstractmethod
    def _linked(self) -> Array:
        """Each row's response, roughly on the scale of the linear predictor."""

    def _terms(self, values: Array) -> Array:
        return values[:, values.shape[1] - len(self.family.centre) :]

    def _offset(self, values: Array) -> Array:
        return values[:, -1 - len(self.family.centre)]

    @cached_property
    def _sds(self) -> Array:
        return linear.sds_of(self._terms(self.values))

    @cached_property
    def _design(self) -> Array:
        return linear.design(self._terms(self.values), self.family.centre) / self._sds[:, None]

    @cached_property
    def _level(self) -> float:
        return float(np.average(self._linked() - self._offset(self.values), weights=self.counts))

    @cached_property
    def _deviations(self) -> Array:
        """Of the linked responses from the level and the offset."""
        return self._linked() - self._offset(self.values) - self._level

    @cached_property
    def _residuals(self) -> Array:
        return self._deviations - np.linalg.lstsq(self._design.T, self._deviations)[0] @ self._design

    @property
    def _unit(self) -> float:
        """Of the linear predictor."""
        return 1.0

    @property
    def _origin(self) -> Array:
        return self._level * np.eye(len(self._sds))[0]

    def _standardised(self, coefficients: Array) -> Array:
        return (linear.centred(coefficients, self.family.centre) - self._origin) * self._sds / self._unit

    def _from_standardised(self, standardised: Array) -> Array:
        return linear.uncentred(self._origin + standardised * self._unit / self._sds, self.family.centre)

    # The statement

    def observed(self, values: Array) -> list[Observed]:
        return all_rows(self._response(values)["observed"], offset=self._offset(values), terms=self._terms(values))

    # The compiled graph

    @property
    def frames(self) -> dict[str, Frame]:
        each = np.ones((self.k, 1))
        return {"coefficients": Frame(each * self._origin, each * self._unit / self._sds)}

    def build(self, symbol: Symbol) -> Components:
        prior = cast(CentredNormal, self.priors["coefficients"].symbolic("coefficients", symbol))
        coefficients = or_held(prior.at_centre("coefficients"), symbol("coefficients:held", 2))
        found = self._log_density(coefficients @ symbol("design", 2) + symbol("offset", 1), symbol)
        return replace(found, outputs=found.outputs | {"coefficients": coefficients})

    def rows(self, values: Array) -> Named:
        design = linear.design(self._terms(values), self.family.centre)
        return self._response(values) | {"design": design, "offset": self._offset(values)}

    def inputs(self, held: Named) -> Named:
        return super().inputs(held) | {"coefficients:held": linear.centred(held["coefficients"], self.family.centre)}

    def coordinates(self, parameters: Named, margin: float) -> Named:
        return {"coefficients": linear.inside(self._standardised(parameters["coefficients"]), margin)}

    def parameters(self, outputs: Named) -> Named:
        return outputs | {"coefficients": linear.uncentred(outputs["coefficients"], self.family.centre)}

    # The starts

    def positions(self) -> Array:
        """Parallel lines differ in their residuals, and lines that cross in the residuals times a term."""
        return (self._residuals * self._design).T


class BoundLinearRegression(BoundRegression[LinearRegression]):
    least_prior_rows = 1e-4

    def _response(self, values: Array) -> Named:
        return {"observed": values[:, 0]}

    def _linked(self) -> Array:
        return self.values[:, 0]

    @cached_property
    def _unit(self) -> float:
        return float(np.sqrt(np.average(self._residuals**2, weights=self.counts))) or 1.0

    @property
    def _with_an_sd(self) -> Array:
        """The components that have a variable for it."""
        return np.arange(1 if self.family.tied else self.k)

    @property
    def frames(self) -> dict[str, Frame]:
        each = np.ones(len(self._with_an_sd))
        return super().frames | {"sds": Frame(each * np.log(self._unit), each)}

    def _log_density(self, linear_predictor: Tensor, symbol: Symbol) -> Components:
        variable = InverseChi().repeated(1).symbolic("sds", symbol).variable("sds")
        sds = or_held(variable[symbol("sds:variable_of", 1, "int64")], symbol("sds:held", 1))
        white = (symbol("observed", 1) - linear_predictor) * (1 / sds)[:, None]
        at_mean = pm.logp(pm.Normal.dist(0, sds), 0)
        return Components(at_mean[:, None] - pt.sqr(white) / 2, {"sds": sds})

    def inputs(self, held: Named) -> Named:
        own = self.priors["sds"].of(self._with_an_sd).inputs("sds")
        return super().inputs(held) | own | {"sds:variable_of": np.arange(self.k) % len(self._with_an_sd)}

    def coordinates(self, parameters: Named, margin: float) -> Named:
        sds = np.log(parameters["sds"][self._with_an_sd] / self._unit)
        return {"coefficients": self._standardised(parameters["coefficients"]), "sds": sds}

    def held_coordinates(self, held: Named) -> Named:
        found = super().held_coordinates(held)
        return found | {"sds": found["sds"][self._with_an_sd]}

    @cached_property
    def tighter(self) -> list["BoundLinearRegression"]:
        tied = replace(self.family, tied=True)
        return (
            []
            if self.family.tied
            else [type(self)(tied, self.values, self.counts, self.k, self.priors, self.fixed, self.leans_on_prior)]
        )

    def summarise(self, counts: Array, prior_rows: float, near: Named | None) -> Named:
        design, y, prior = self._design, self._deviations / self._unit, self.priors["sds"].settings
        weighted = design * counts[:, None]
        products = weighted @ design.T + _RIDGE * prior_rows * np.eye(len(design))
        standardised = np.linalg.solve(products, (weighted @ y)[..., None])[..., 0]
        squares = self._unit**2 * np.vecdot(counts, (y - standardised @ design) ** 2) + prior_rows * prior["scale"]
        sizes = counts.sum(1) + prior_rows * prior["df"]
        variances = np.full(self.k, squares.sum() / sizes.sum()) if self.family.tied else squares / sizes
        return {"coefficients": self._from_standardised(standardised), "sds": np.sqrt(variances)}


class _BoundGeneralised[F: Regression](BoundRegression[F]):
    evaluations = 2

    @abstractmethod
    def _mean_and_variance(self, linear_predictor: Array) -> tuple[Array, Array]: ...

    def summarise(self, counts: Array, prior_rows: float, near: Named | None) -> Named:
        design, ridge = self._design, _RIDGE * prior_rows
        known = self._offset(self.values) + self._level

        def derivatives(standardised: Array) -> tuple[Array, Array]:
            mean, variance = self._mean_and_variance(standardised @ design + known)
            gradient = (counts * (self.values[:, 0] - mean)) @ design.T - ridge * standardised
            return gradient, (design * (counts * variance)[:, None]) @ design.T + ridge * np.eye(len(design))

        if near is None:
            found = linear.damped_newton(derivatives, np.zeros((self.k, len(design))), _FRESH_STEPS)
        else:
            found = linear.damped_newton(derivatives, self._standardised(near["coefficients"]), _FURTHER_STEPS)
        return {"coefficients": self._from_standardised(found)}


class BoundPoissonRegression(_BoundGeneralised[PoissonRegression]):
    def _response(self, values: Array) -> Named:
        return {"observed": values[:, 0], "constant": -gammaln(values[:, 0] + 1)}

    def _linked(self) -> Array:
        return np.log(self.values[:, 0] + 0.5)

    def _log_density(self, linear_predictor: Tensor, symbol: Symbol) -> Components:
        rates = pt.exp(pt.minimum(linear_predictor, _HIGHEST))
        return Components(symbol("observed", 1) * linear_predictor - rates + symbol("constant", 1), {})

    def _mean_and_variance(self, linear_predictor: Array) -> tuple[Array, Array]:
        rates = np.exp(np.minimum(linear_predictor, _HIGHEST))
        return rates, rates


class BoundLogisticRegression(_BoundGeneralised[LogisticRegression]):
    def _response(self, values: Array) -> Named:
        successes, trials = values.T[:2]
        log_ways = gammaln(trials + 1) - gammaln(successes + 1) - gammaln(trials - successes + 1)
        return {"observed": successes, "trials": trials, "constant": log_ways}

    def observed(self, values: Array) -> list[Observed]:
        (found,) = super().observed(values)
        return [replace(found, known=found.known | {"trials": values[:, 1].astype(np.int64)})]

    def _linked(self) -> Array:
        successes, trials = self.values.T[:2]
        return np.log((successes + 0.5) / (trials - successes + 0.5))

    def _log_density(self, linear_predictor: Tensor, symbol: Symbol) -> Components:
        of_odds = symbol("observed", 1) * linear_predictor - symbol("trials", 1) * pt.softplus(linear_predictor)
        return Components(of_odds + symbol("constant", 1), {})

    def _mean_and_variance(self, linear_predictor: Array) -> tuple[Array, Array]:
        p, trials = expit(linear_predictor), self.values[:, 1]
        return trials * p, trials * p * (1 - p)
