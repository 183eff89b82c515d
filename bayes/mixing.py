"""Which component a row comes from: constant weights, or a multinomial logit on the last fields of the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from scipy.linalg import helmert
from scipy.special import softmax

from bayes import terms as linear
from bayes.arrays import Array, Named, Symbol, Tensor
from bayes.families.bound import simplex_coordinates
from bayes.priors import Dirichlet, Prior
from bayes.terms import CentredNormal
from bayes.twin import Summaries

CLASS_COEFFICIENTS = "class_coefficients"

_FRESH_STEPS, _FURTHER_STEPS = 6, 2  # of a summary: from equal weights, and from the summary of similar groups
_ROUGH_RIDGE, _SHARP_RIDGE = 0.25, 0.002  # on the standardised coefficients: about one row, and a hundredth of one
_CELLS_AT_ONCE = 2**17


@dataclass(frozen=True)
class ConstantMixing:
    """`held` has the fixed weights, with NaN where they are free."""

    prior: Prior
    held: Named

    n_fields = 0
    name = "weights"

    @classmethod
    def of(cls, k: int, fixed: Named) -> Self:
        return cls(Dirichlet().repeated(k), {"weights": fixed.get("weights", np.full(k, np.nan))})

    def changed(self, settings: Mapping[str, ArrayLike]) -> Self:
        return replace(self, prior=self.prior.changed(settings))

    def holding(self, fixed: Named) -> Self:
        return replace(self, held={"weights": fixed["weights"]})

    @cached_property
    def _weights(self) -> Array:
        weights = self.held["weights"].copy()
        if not np.isnan(weights).any():
            weights[weights.argmax()] = np.nan  # the last free weight is whatever the others leave
        return weights

    @cached_property
    def free(self) -> Array:
        return np.flatnonzero(np.isnan(self._weights))

    def build(self, symbol: Symbol) -> tuple[Tensor, dict[str, Tensor]]:
        """Declare the prior in the current PyMC model. Returns the log-weights, (K, 1), and the graph's outputs."""
        proportions = self.prior.symbolic("weights", symbol).variable("weights")
        free = symbol("free_weights", 1, "int64")
        weights = symbol("held_weights", 1)[free].set(symbol("free_mass", 0) * proportions)
        return pt.log(weights)[:, None], {"weights": weights}

    def inputs(self) -> Named:
        return self.prior.of(self.free).inputs("weights") | {
            "held_weights": np.nan_to_num(self._weights),
            "free_weights": self.free,
            "free_mass": np.array(1 - np.nansum(self._weights)),
        }

    def rows(self, terms: Array) -> Named:
        return {}

    def held_coordinates(self) -> Named:
        return {"weights": np.full(len(self.free) - 1, np.nan)}

    def coordinates(self, parameters: Named, margin: float) -> Named:
        return {"weights": simplex_coordinates(parameters["weights"][self.free], margin)}

    def parameters(self, outputs: Named, terms: Array, counts: Array) -> Named:
        return {"weights": outputs["weights"]}

    def summaries(self, of_family: Summaries, terms: Array, counts: Array) -> Summaries:
        return of_family


class ZeroSumNormal(CentredNormal):
    title = "zero-sum Normal, with the intercept at the predictors' means "

    def at_centre(self, name: str, *, dims: tuple[str, ...] | None = None) -> Tensor:
        k, n_terms = self.settings["sd"].shape
        if k == 1:
            return pt.zeros((1, n_terms))
        return pm.ZeroSumNormal(name, self.settings["sd"][0][:, None], dims=dims and dims[::-1]).T


@dataclass(frozen=True)
class LogitMixing:
    """The coefficients add up to 0 over the components. The variable is K - 1 orthonormal contrasts of them, for
    standardised terms, and its independent normal priors treat all components alike.
    """

    prior: ZeroSumNormal
    held: Named
    sds: Array
    """Of the terms."""

    name = CLASS_COEFFICIENTS

    @classmethod
    def of(cls, k: int, terms: Array, centre: Sequence[float]) -> Self:
        held = {"weights": np.full(k, np.nan), CLASS_COEFFICIENTS: np.full((k, 1 + len(centre)), np.nan)}
        return cls(ZeroSumNormal(centre).repeated(k), held, linear.sds_of(terms))

    def changed(self, settings: Mapping[str, ArrayLike]) -> Self:
        return replace(self, prior=self.prior.changed(settings))

    def holding(self, fixed: Named) -> Self:
        return replace(self, held={name: fixed[name] for name in self.held})

    @property
    def n_fields(self) -> int:
        return len(self.prior.centre)

    @cached_property
    def contrasts(self) -> Array:
        """(K, K - 1)."""
        return helmert(len(self.held["weights"])).T

    def design(self, terms: Array) -> Array:
        return linear.design(terms, self.prior.centre) / self.sds[:, None]

    def build(self, symbol: Symbol) -> tuple[Tensor, dict[str, Tensor]]:
        standardised = symbol("contrasts", 2) @ pm.Normal(self.name, 0, symbol("class_sd", 2))
        log_weights = pt.special.log_softmax(standardised @ symbol("class_design", 2), axis=0)
        return log_weights, {self.name: standardised}

    def inputs(self) -> Named:
        return {"contrasts": self.contrasts, "class_sd": self.prior.settings["sd"][1:] * self.sds}

    def rows(self, terms: Array) -> Named:
        return {"class_design": self.design(terms)}

    def standardised(self, parameters: Named) -> Array:
        return linear.centred(parameters[self.name], self.prior.centre) * self.sds

    def held_coordinates(self) -> Named:
        return {self.name: self.contrasts.T @ self.standardised(self.held)}

    def coordinates(self, parameters: Named, margin: float) -> Named:
        standardised = self.standardised(parameters)
        return {self.name: self.contrasts.T @ linear.inside(standardised.ravel(), margin).reshape(standardised.shape)}

    def parameters(self, outputs: Named, terms: Array, counts: Array) -> Named:
        """`weights` are the mean of the rows' own."""
        standardised, design = outputs[self.name], self.design(terms)
        each = standardised.reshape(-1, *standardised.shape[-2:])
        batches = np.array_split(each, min(len(each), 1 + each[..., 0].size * len(counts) // _CELLS_AT_ONCE))
        weights = np.concatenate([softmax(batch @ design, axis=1) @ counts for batch in batches])
        return {
            "weights": (weights / weights.sum(1, keepdims=True)).reshape(standardised.shape[:-1]),
            self.name: linear.uncentred(standardised / self.sds, self.prior.centre),
        }

    def summaries(self, of_family: Summaries, terms: Array, counts: Array) -> Summaries:
        return _WithLogit(of_family, self, self.design(terms), counts)


type Mixing = ConstantMixing | LogitMixing


@dataclass(frozen=True)
class _WithLogit:
    """A family's summaries, with the logit that best predicts the groups."""

    family: Summaries
    mixing: LogitMixing
    design: Array
    counts: Array

    @property
    def has_covariances(self) -> bool:
        return self.family.has_covariances

    @property
    def evaluations(self) -> int:
        return self.family.evaluations + 1

    @property
    def tighter(self) -> list["_WithLogit"]:
        return [replace(self, family=own) for own in self.family.tighter]

    def positions(self) -> Array:
        return self.family.positions()

    def widened(self, parameters: Named) -> Named:
        return self.family.widened(parameters)

    def rough(self, responsibilities: Array) -> Named:
        return self.family.rough(responsibilities) | self._logit(responsibilities, _ROUGH_RIDGE, None)

    def sharp(self, responsibilities: Array, near: Named | None) -> Named:
        return self.family.sharp(responsibilities, near) | self._logit(responsibilities, _SHARP_RIDGE, near)

    def _logit(self, responsibilities: Array, ridge: float, near: Named | None) -> Named:
        mixing, design, counts = self.mixing, self.design, self.counts
        shape = len(responsibilities), len(design)

        def derivatives(flat: Array) -> tuple[Array, Array]:
            weights = softmax(flat.reshape(shape) @ design, axis=0)
            gradient = ((responsibilities - weights) * counts) @ design.T
            weighted = weights[:, None] * design
            curvature = -np.tensordot(weighted * counts, weighted, (2, 2))
            curvature[range(shape[0]), :, range(shape[0])] += (weighted * counts) @ design.T
            return gradient.ravel() - ridge * flat, curvature.reshape(flat.size, -1) + ridge * np.eye(flat.size)

        start, steps = (np.zeros(shape), _FRESH_STEPS) if near is None else (mixing.standardised(near), _FURTHER_STEPS)
        found = linear.damped_newton(derivatives, start.ravel(), steps).reshape(shape)
        return {mixing.name: linear.uncentred((found - found.mean(0)) / mixing.sds, mixing.prior.centre)}
