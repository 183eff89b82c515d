"""Priors, as plain numbers. With one, the loop climbs to the posterior's mode.

Each setting is one number, or one for each component. Log-densities leave out their constants, which move no mode.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from em.arrays import Array, Parameters

type Setting = float | Array


class Distribution(Protocol):
    """Of each entry of a parameter's values, (..., K, *shape)."""

    def log_density(self, values: Array) -> Array: ...


@dataclass(frozen=True)
class Normal:
    mean: Setting
    sd: Setting

    def log_density(self, values: Array) -> Array:
        return -(((values - self.mean) / self.sd) ** 2) / 2


@dataclass(frozen=True)
class Gamma:
    shape: Setting
    rate: Setting

    def log_density(self, values: Array) -> Array:
        return _times_log(self.shape - 1, values) - self.rate * values


@dataclass(frozen=True)
class Beta:
    alpha: Setting
    beta: Setting

    def log_density(self, values: Array) -> Array:
        return _times_log(self.alpha - 1, values) + _times_log(self.beta - 1, 1 - values)


@dataclass(frozen=True)
class Prior:
    """A Dirichlet on the weights, and a distribution for any of the family's parameters. The others are flat."""

    concentration: Setting = 1.0
    distributions: Mapping[str, Distribution] = field(default_factory=dict)

    @property
    def extra_rows(self) -> Setting:
        """The Dirichlet acts as this many more rows in each component."""
        return self.concentration - 1

    def by_component(self, parameters: Parameters, lead: tuple[int, ...]) -> Array:
        """The log prior of each component's own parameters; `lead` is (..., K)."""
        total = np.zeros(lead)
        for name, distribution in self.distributions.items():
            total += distribution.log_density(parameters[name]).reshape(*lead, -1).sum(-1)
        return total

    def log_density(self, parameters: Parameters) -> Array:
        """The log prior of whole points, (...)."""
        weights = parameters["weights"]
        return (_times_log(self.extra_rows, weights) + self.by_component(parameters, weights.shape)).sum(-1)


def _times_log(factor: Setting, values: Array) -> Array:
    """With 0 × log 0 = 0."""
    return factor * np.log(np.where(factor == 0, 1, values))
