"""A twin whose "likelihood" is the objective of the MAP, so that every search and check of a maximum serves for it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Self

import numpy as np

from bayes.arrays import Array, Named
from bayes.mixture import Mixture
from bayes.twin import Goal, Target


class Penalised(Mixture):
    """The log prior has no natural constant. It is given one by its value at some parameters."""

    _constant = 0.0

    @classmethod
    def of(cls, mixture: Mixture, parameters: Named, log_prior: float) -> Self:
        penalised = cls.__new__(cls)
        vars(penalised).update(vars(mixture))
        penalised.family = penalised._on_these_rows = replace(mixture.family, leans_on_prior=True)
        vars(penalised).pop("summaries", None)
        penalised._constant = log_prior - penalised._log_prior()(mixture.coordinates(parameters))
        return penalised

    def _log_prior(self) -> Callable[[Array], float]:
        with_no_rows = Mixture.target(self.on_rows(self.values[:1], np.zeros(1)), "map")
        return lambda vector: with_no_rows(vector)[0] + self._constant

    def target(self, goal: Goal) -> Target:
        if goal != "likelihood":
            return super().target(goal)
        of_map = super().target("map")

        def value_and_gradient(vector: Array) -> tuple[float, Array]:
            value, gradient = of_map(vector)
            return value + self._constant, gradient

        return value_and_gradient

    def log_terms(self) -> Callable[[Array], Array]:
        """Each observation bears an equal part of the log prior."""
        log_terms, log_prior, n = super().log_terms(), self._log_prior(), self.counts.sum()
        return lambda vector: log_terms(vector) + log_prior(vector) / n

    def log_likelihood(self, parameters: Named) -> float:
        return super().log_likelihood(parameters) + self._log_prior()(self.coordinates(parameters))

    def pymc_model_log_likelihood(self, parameters: Named) -> float:
        return super().pymc_model_log_likelihood(parameters) + self._log_prior()(self.coordinates(parameters))
