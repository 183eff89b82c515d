"""Where PyMC, maximising the likelihood alone, gets from an estimate."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

import bayes
from comparisons.verdict import tolerances
from comparisons.verdict.checks.estimate import Estimate
from em import Parameters

_PERTURBED_RUNS = 4  # each leaves a saddle unless it starts almost exactly on the ridge, so a few are enough


@dataclass(frozen=True)
class NearestOptimum:
    """Where the ascent from an estimate ended, and what it met on the way."""

    end: bayes.Optimum
    began_at: float
    """The estimate's log-likelihood."""
    curves_upward: bool
    """Whether the likelihood is convex in some direction at the estimate."""
    left_boundary: bool = False
    left_saddle: bool = False
    came_back: bool = False
    """Whether perturbed runs returned to the end, which shows that it is a maximum."""
    higher: tuple[bayes.Optimum, ...] = ()
    """Where runs from nearby ended above it."""

    @classmethod
    def staying_at(cls, parameters: Parameters, log_likelihood: float) -> Self:
        """For a degenerate estimate, from which no ascent is tried."""
        return cls(bayes.Optimum(parameters, log_likelihood, converged=False), log_likelihood, curves_upward=False)

    @property
    def parameters(self) -> Parameters:
        return self.end.parameters

    @property
    def log_likelihood(self) -> float:
        return self.end.value

    @property
    def gain(self) -> float:
        return float(self.end.value - self.began_at)


def nearest_optimum(estimate: Estimate, twin: bayes.Twin, rng: np.random.Generator) -> NearestOptimum:
    """Climb from the estimate and from just inside any boundary. If that gains little, perturb the end as well."""
    level = twin.log_likelihood(estimate.parameters)
    local = bayes.local_optima(twin, estimate.parameters)
    nearest = NearestOptimum(local.direct, level, local.curves_upward)
    # A long quasi-Newton step can overshoot into a spike, so PyMC then starts where small steps would lead.
    ends_in_spike = _is_above(local.direct, level) and estimate.degeneracy_ahead(local.direct.parameters)
    if ends_in_spike and (onward := estimate.continued()):
        local = bayes.local_optima(twin, onward)
        nearest = replace(nearest, end=local.direct)
    if local.inward and _is_above(local.inward, local.direct.value):
        if estimate.on_boundary and not estimate.degeneracy_ahead(local.inward.parameters):
            return replace(nearest, end=local.inward, left_boundary=True)
        nearest = replace(nearest, higher=(local.inward,))
    if nearest.end.converged and nearest.gain < tolerances.CLOSE:
        return _perturbed(nearest, local, estimate, rng)
    return nearest


def _perturbed(
    nearest: NearestOptimum, local: bayes.LocalOptima, estimate: Estimate, rng: np.random.Generator
) -> NearestOptimum:
    """Runs from ever nearer the end, until all come back. If even the nearest climb higher, the end is a saddle."""
    level = nearest.log_likelihood
    for radius in tolerances.PERTURBATIONS:
        runs = local.perturbed(radius, _PERTURBED_RUNS, rng)
        all_at_the_level = all(abs(run.value - level) <= tolerances.SAME_OPTIMUM for run in runs)
        if all_at_the_level and any(run.converged for run in runs):
            return replace(nearest, came_back=True)
        higher = [run for run in runs if _is_above(run, level)]
        nearest = replace(nearest, higher=(*nearest.higher, *higher))
    if not higher:
        return nearest
    sound = [run for run in nearest.higher if not estimate.degeneracy_ahead(run.parameters)]
    return replace(nearest, end=max(sound or nearest.higher, key=lambda run: run.value), left_saddle=True)


def _is_above(optimum: bayes.Optimum, level: float) -> bool:
    return optimum.value > level + tolerances.SAME_OPTIMUM
