"""The Bayesian estimates of a problem, found without EM, and then named after a reference fit by one permutation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import bayes
from bayes.optima import Optimum
from bayes.sampling import Effort
from comparisons.labels import Account
from comparisons.progress import Progress, silent
from comparisons.verdict import tolerances
from comparisons.verdict.posterior import MOST_ROUNDS, Draws, Sampler
from em import Array, Model, Problem, ordering
from em.storage import model_to_dict, to_json

_MOST_HINTS = 3


@dataclass(frozen=True)
class Peak:
    """The MAP, or a mode with its share of the posterior's mass."""

    model: Model
    point: Array
    mass: float | None = None

    @property
    def parameters(self) -> dict[str, Any]:
        return self.model.written(self.point)


@dataclass(frozen=True)
class Posterior:
    """`points` are the relabelled draws, (chain, draw, K, width); the summaries are shaped like parameters."""

    model: Model
    points: Array
    sampled: Draws
    modes: tuple[Peak, ...]

    def _shaped(self, point: Array) -> dict[str, Any]:
        return self.model.written(point)

    @property
    def draws(self) -> dict[str, Any]:
        return self._shaped(self.points)

    @property
    def mean(self) -> dict[str, Any]:
        return self._shaped(np.where(self.model.free, self.points.mean((0, 1)), self.model.held))

    @property
    def sd(self) -> dict[str, Any]:
        return self._shaped(self.points.std((0, 1), ddof=1) * self.model.free)

    @cached_property
    def interval(self) -> tuple[dict[str, Any], ...]:
        return tuple(map(self._shaped, np.quantile(self.points, tolerances.TAILS, axis=(0, 1))))

    @property
    def min_ess(self) -> float:
        return self.sampled.alignment.diagnostics.ess

    @property
    def label_switching(self) -> Account:
        return self.sampled.alignment.account

    @property
    def mass(self) -> float:
        """The share of the posterior that the draws stand for."""
        return (self.modes[0].mass or 0.0) if self.sampled.confined else 1.0

    @property
    def trace(self) -> Any:
        """The relabelled draws as an ArviZ DataTree."""
        axes = {parameter.name: parameter.axes for parameter in self.model.layout}
        attributes = {"mixcheck_schema": 1, "model": to_json(model_to_dict(self.model)), "posterior_mass": self.mass}
        return bayes.to_datatree(self.model.unpack(self.points), self.sampled.statistics, axes, attributes)


@dataclass
class Bayes:
    """`maxima` are PyMC's own; they seed its search for modes. Only the naming of components uses `reference`."""

    problem: Problem
    mixture: bayes.Mixture
    reference: Array
    rng: np.random.Generator
    maxima: Sequence[Optimum] = ()
    order_by: str | None = None
    progress: Progress = silent

    @cached_property
    def _hints(self) -> list[dict[str, Array]]:
        return [optimum.parameters for optimum in self.maxima if optimum.converged][:_MOST_HINTS]

    @cached_property
    def _modes(self) -> list[Any]:
        self.progress("Finding the posterior's modes", None)
        return bayes.find_modes(self.mixture, self.rng, self._hints)

    def _naming(self, point: Array) -> Array:
        model, groups = self.problem.model, self.mixture.groups
        if self.order_by:
            return ordering(model, point, self.order_by, groups)
        return self.problem.match(self.reference, point, groups)

    def _named(self, parameters: dict[str, Array], mass: float | None = None) -> Peak:
        point = self.problem.model.pack(parameters)
        return Peak(self.problem.model, point[self._naming(point)], mass)

    @cached_property
    def peak(self) -> Array:
        """The MAP as PyMC labels it: the heaviest mode's peak, unless a sound one is higher."""
        model = self.problem.model
        heaviest, *others = bayes.find_map(self.mixture, self._modes[:_MOST_HINTS], self._hints[:1])

        def sound(peak: Optimum) -> bool:
            point = model.pack(peak.parameters)
            degenerate = self.problem.degeneracy(point)
            return peak.converged and not degenerate and not self.problem.is_redundant(point)

        higher = [peak for peak in others if peak.value > heaviest.value + tolerances.SAME_OPTIMUM and sound(peak)]
        return model.pack(max(higher or [heaviest], key=lambda peak: peak.value).parameters)

    def map(self) -> Peak:
        return self._named(self.problem.model.unpack(self.peak))

    def posterior(self, effort: Effort, most_rounds: int = MOST_ROUNDS) -> Posterior:
        model = self.problem.model
        sampled = Sampler(self.problem, self.mixture, self._modes, self.order_by, self.progress).run(
            self.rng, effort, most_rounds
        )
        points = model.pack(sampled.alignment.draws)
        modes = tuple(self._named(mode.parameters, mode.mass) for mode in self._modes)
        return Posterior(model, points[:, :, self._naming(points.mean((0, 1)))], sampled, modes)
