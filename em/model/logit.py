"""Weights that depend on predictors: a row's weights are the softmax of its components' linear predictors.

The coefficients add up to 0 over the components. No component is then a reference, and relabelling is a permutation.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from em.arrays import Array, Parameters
from em.data.predictors import Predictors
from em.data.rows import Block
from em.errors import InputError
from em.kernels.softmax import normalise_in_place
from em.model.coefficients import Coefficients
from em.model.mixing import CLASS_COEFFICIENTS, WEIGHTS, Weights
from em.model.priors import CentredNormal, Distribution, Prior
from em.model.values import floats

_LEAST_WEIGHT = 1e-300  # the softmax takes this for 0
_PRIOR_SD = 2.0  # for one sd of a term: an odds ratio between two components may then well be 250, or 1 / 250


class MeanWeights(Weights):
    """Each component's weight, averaged over the rows."""

    derived = True

    def count(self, free: Array) -> int:
        return 0

    def directions(self, parameters: Parameters, movable: Array) -> Iterator[Array]:
        return iter(())


class ClassCoefficients(Coefficients):
    """All the components' are one block, whose axes are contrasts between them."""

    def count(self, free: Array) -> int:
        return self.size * (len(free) - 1)

    def block_axes(self, k: int) -> Array:
        axes = np.einsum("ca,ij->aicj", _contrasts(k), np.eye(self.size))
        return axes.reshape(1, (k - 1) * self.size, k, self.size)

    def constrained(self, values: Array, free: Array) -> Array:
        return values - values.mean(-2, keepdims=True)

    def checked(self, values: Array) -> Array:
        """They may be given against any reference."""
        if np.isnan(values).any():
            raise InputError(f"give {self.name!r} for all the components, with zeros for a reference")
        return self.constrained(values, np.ones(values.shape[-2], bool))


@dataclass(frozen=True)
class LogitMixing:
    predictors: Predictors

    @cached_property
    def _coefficients(self) -> ClassCoefficients:
        terms = self.predictors.terms
        labels: dict[tuple[int, ...], str] = {(j,): f"class logit[{{k}}] {term}" for j, term in enumerate(terms)}
        return ClassCoefficients(CLASS_COEFFICIENTS, {"class_term": terms}, labels, predictors=self.predictors)

    @cached_property
    def parameters(self) -> tuple[MeanWeights, ClassCoefficients]:
        return MeanWeights(WEIGHTS.name, labels=WEIGHTS.labels), self._coefficients

    def _whitened(self, block: Block) -> Array:
        if block.class_terms is None:
            raise InputError(f"these rows lack the class predictors {', '.join(self.predictors.names)}")
        return block.class_terms[self.predictors.size :]

    def _logits(self, parameters: Parameters, block: Block) -> Array:
        return self._coefficients.linear_predictor(parameters[CLASS_COEFFICIENTS], self._whitened(block), block.rows)

    def log_weights(self, parameters: Parameters, block: Block) -> Array:
        logits = self._logits(parameters, block)
        logits -= _softmax_in_place(logits.copy(), with_totals=True).reshape(*logits.shape[:-2], 1, -1)
        return logits

    def statistics(self, parameters: Parameters, block: Block, responsibilities: Array) -> Parameters:
        """The information is a sum over pairs of components, in which nothing cancels."""
        coefficients, whitened, first = self._coefficients, self._whitened(block), block.rows.start
        weights = self._logits(parameters, block)
        _softmax_in_place(weights, with_totals=False)
        expected = weights * responsibilities.sum(-2, keepdims=True)
        lead, k = weights.shape[:-2], weights.shape[-2]
        contrasts, n = _contrasts(k), (k - 1) * coefficients.size
        gradient = contrasts.T @ coefficients.sums(responsibilities - expected, whitened, first)
        information = np.zeros((*lead, k - 1, coefficients.size, k - 1, coefficients.size))
        for c in range(1, k):
            products = coefficients.products(expected[..., :c, :] * weights[..., c, None, :], whitened, first)
            gaps = contrasts[:c] - contrasts[c]
            information += np.einsum("pab,...pij->...aibj", gaps[:, :, None] * gaps[:, None], products)
        return {
            coefficients.gradient: gradient.reshape(*lead, 1, n),
            coefficients.information: information.reshape(*lead, 1, n, n),
        }

    def maximise(self, parameters: Parameters, statistics: Parameters) -> Parameters:
        """At the best intercepts, the mean weights are the shares of the responsibilities."""
        return {"weights": statistics["size"]}

    def score(self, parameters: Parameters, statistics: Parameters) -> Parameters:
        return {"weights": np.zeros_like(parameters["weights"])}

    def priors(self) -> dict[str, Distribution]:
        sds = _PRIOR_SD * self.predictors.reciprocal_sds
        return {CLASS_COEFFICIENTS: CentredNormal(np.zeros_like(sds), sds, centre=self.predictors.centre, alike=True)}

    def with_prior(self, statistics: Parameters, prior: Prior) -> Parameters:
        return statistics

    def reweighted(self, parameters: Parameters, chosen: Array, weights: Array | float) -> Parameters:
        """A chosen component gets the others' mean coefficients, so that its weight is small in every row."""
        coefficients, others = parameters[CLASS_COEFFICIENTS], np.where(chosen, 0, parameters["weights"])
        typical = np.vecmat(others / np.maximum(others.sum(-1, keepdims=True), _LEAST_WEIGHT), coefficients)
        shifts = np.log(np.maximum(weights, _LEAST_WEIGHT))[..., None] * (np.arange(coefficients.shape[-1]) == 0)
        return {
            "weights": np.where(chosen, weights, others),
            CLASS_COEFFICIENTS: np.where(chosen[..., None], typical[..., None, :] + shifts, coefficients),
        }

    def translate(self, given: dict[str, Any]) -> dict[str, Any]:
        """Weights alone stand for slopes of 0. Beside coefficients they say nothing, and may be left out."""
        if given.get(CLASS_COEFFICIENTS) is not None:
            lead = np.atleast_2d(floats(CLASS_COEFFICIENTS, given[CLASS_COEFFICIENTS])).shape[:-1]
            return {"weights": np.full(lead, 1 / max(lead[-1], 1))} | given
        if given.get("weights") is None:
            return given
        weights = np.atleast_1d(floats("weights", given["weights"]))
        coefficients = np.zeros((*weights.shape, self._coefficients.size))
        coefficients[..., 0] = np.log(np.fmax(weights, _LEAST_WEIGHT))
        return given | {CLASS_COEFFICIENTS: coefficients}


def _softmax_in_place(logits: Array, *, with_totals: bool) -> Array:
    """Returns the logarithm of each row's total, if that is asked for."""
    sets = logits.reshape(-1, *logits.shape[-2:])
    totals = np.empty((len(sets), logits.shape[-1] if with_totals else 0))
    normalise_in_place(sets, np.zeros(sets.shape[:2]), np.empty(0), totals)
    return totals


@cache
def _contrasts(k: int) -> Array:
    """Helmert's: K - 1 orthonormal columns that each add up to 0."""
    n = np.arange(1, k)
    return (np.triu(np.ones((k, k - 1))) - n * np.eye(k, k - 1, -1)) / np.sqrt(n * (n + 1))
