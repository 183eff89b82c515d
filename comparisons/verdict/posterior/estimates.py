"""The Bayesian estimates of a problem, found without EM, and then named after a reference by one permutation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

import bayes
from comparisons.labels import Account, Alignment, align
from comparisons.verdict import tolerances
from comparisons.verdict.posterior.sampling import LABELLING_ROWS, Draws, Request, sample
from em import Array, Data, Model, Parameters, Problem, ordering, ordering_keys
from em.storage import model_to_dict, to_json

_MOST_STARTS = 3  # of the highest optima, or the heaviest modes; each ascent costs several estimates of the curvature


@dataclass(frozen=True, eq=False, kw_only=True)
class Peak:
    """The MAP, or a mode with its share of the posterior's mass."""

    parameters: dict[str, Any]
    leads_to: bayes.Solution | None
    mass: float | None = None

    @property
    def solution(self) -> float | None:
        """The log-likelihood of the maximum to which the likelihood climbs from here."""
        return self.leads_to.log_likelihood if self.leads_to else None


@dataclass(frozen=True, eq=False, kw_only=True)
class Mode(Peak):
    """One of a model of EM's."""

    point: Array


@dataclass(frozen=True)
class Sampled[M: Peak]:
    """What is known of any model's posterior, apart from its parameters."""

    sampled: Draws
    modes: tuple[M, ...]
    """The heaviest first."""

    @property
    def min_ess(self) -> float:
        return self.sampled.diagnostics.ess

    @property
    def label_switching(self) -> Account:
        return self.sampled.alignment.account

    @property
    def drawn_modes(self) -> tuple[M, ...]:
        """Those that the draws stand for: all, unless one was asked for."""
        number = self.sampled.within_mode
        return (self.modes[number - 1],) if number else self.modes

    @property
    def mass(self) -> float:
        """The share of the posterior that the draws stand for."""
        return (self.drawn_modes[0].mass or 0.0) if self.sampled.within_mode else 1.0

    @property
    def attributes(self) -> dict[str, Any]:
        """Of a trace."""
        return {"mixcheck_schema": 1, "posterior_mass": self.mass, "sampler": ", ".join(self.sampled.chains.kernels)}


@dataclass(frozen=True)
class Posterior(Sampled[Mode]):
    """`points` are the relabelled draws, (chain, draw, K, width); the summaries are shaped like parameters."""

    model: Model
    points: Array

    @property
    def draws(self) -> dict[str, Any]:
        return self.model.written(self.points)

    @property
    def mean(self) -> dict[str, Any]:
        return self.model.written(np.where(self.model.free, self.points.mean((0, 1)), self.model.held))

    @property
    def sd(self) -> dict[str, Any]:
        return self.model.written(np.where(self.model.free, self.points.std((0, 1), ddof=1), 0.0))

    @cached_property
    def interval(self) -> tuple[dict[str, Any], dict[str, Any]]:
        lower, upper = np.quantile(self.points, tolerances.TAILS, axis=(0, 1))
        return self.model.written(lower), self.model.written(upper)

    @property
    def trace(self) -> Any:
        """The relabelled draws as an ArviZ DataTree."""
        axes = {parameter.name: parameter.axes for parameter in self.model.layout}
        attributes = self.attributes | {"model": to_json(model_to_dict(self.model))}
        return bayes.to_datatree(self.model.unpack(self.points), self.sampled.chains.statistics, axes, attributes)


def starts_among(optima: Sequence[bayes.Optimum]) -> list[Parameters]:
    """The highest of the likelihood's optima, as further starts for the modes."""
    return [optimum.parameters for optimum in optima if optimum.converged][:_MOST_STARTS]


def the_map(
    twin: bayes.Twin, modes: Sequence[bayes.Mode], optima: Sequence[Parameters], is_sound: Callable[[Parameters], bool]
) -> Parameters:
    """The highest peak that is sound or tops a mode with some mass. A spike that has neither is passed over."""
    heavy = modes[:_MOST_STARTS]
    peaks = bayes.find_map(twin, heavy, optima[:1])
    masses = [mode.mass for mode in heavy] + [0.0] * len(optima[:1])
    best = peaks[0]
    for peak, mass in zip(peaks, masses, strict=True):
        is_higher = peak.converged and peak.value > best.value + tolerances.SAME_OPTIMUM
        if is_higher and (mass >= tolerances.MODE_MATTERS or is_sound(peak.parameters)):
            best = peak
    return best.parameters


def solution_if_heavy(twin: bayes.Twin, mode: bayes.Mode) -> bayes.Solution | None:
    return bayes.Solution.reached_from(twin, mode.parameters) if mode.mass >= tolerances.MODE_MOVES_A_MEAN else None


@dataclass(frozen=True)
class BayesianFit:
    """The posterior's modes, from which the MAP and the draws follow.

    A `reference` point, or `order_by` if it is given, only names the components of the result.
    """

    problem: Problem
    twin: bayes.Mixture
    modes: Sequence[bayes.Mode]
    """The heaviest first."""
    optima: Sequence[Parameters]
    """The highest of the likelihood that PyMC has found."""

    @classmethod
    def search(
        cls, problem: Problem, twin: bayes.Mixture, rng: np.random.Generator, optima: Sequence[bayes.Optimum] = ()
    ) -> Self:
        """`optima` are from PyMC's own starts, the highest first; they are further starts for the modes."""
        starts = starts_among(optima)
        return cls(problem, twin, bayes.find_modes(twin, rng, starts), starts)

    @cached_property
    def map_point(self) -> Array:
        """As PyMC labels it."""
        return self.problem.model.pack(the_map(self.twin, self.modes, self.optima, self._is_sound))

    def _is_sound(self, parameters: Parameters) -> bool:
        """Where EM has been asked for the MAP, an empty component does not rule a peak out."""
        problem, point = self.problem, self.problem.model.pack(parameters)
        return not problem.degeneracy(point) and bool(problem.model.prior or not problem.is_redundant(point))

    def map(self, reference: Array, order_by: str | None = None) -> Mode:
        model, point = self.problem.model, self.map_point
        solution = bayes.Solution.reached_from(self.twin, model.unpack(point))
        named = point[self._order(point, reference, order_by)]
        return Mode(parameters=model.written(named), point=named, leads_to=solution)

    def posterior(
        self,
        reference: Array,
        rng: np.random.Generator,
        request: Request,
        order_by: str | None = None,
        rivals: Sequence[Parameters] = (),
    ) -> Posterior:
        """The draws must visit any heavy mode at the reference, or at one of its `rivals`."""
        model, twin = self.problem.model, self.twin
        aligned = partial(self._aligned, self.problem.data.sample(LABELLING_ROWS, rng), order_by)
        sampled = sample(twin, self.modes, twin.labellings, aligned, request, rng, [model.unpack(reference), *rivals])
        points = model.pack(sampled.alignment.draws)
        points = points[:, :, self._order(points.mean((0, 1)), reference, order_by)]
        modes = []
        for mode in sampled.chains.modes:
            point = model.pack(mode.parameters)
            named = point[self._order(point, reference, order_by)]
            solution = solution_if_heavy(twin, mode)
            modes.append(Mode(parameters=model.written(named), point=named, leads_to=solution, mass=mode.mass))
        return Posterior(sampled, tuple(modes), model, points)

    def after(self, posterior: Posterior) -> Self:
        """With the modes that sampling has found and weighed."""
        return replace(self, modes=posterior.sampled.chains.modes)

    def _aligned(self, rows: Data, order_by: str | None, chains: bayes.Chains) -> Alignment:
        model = self.problem.model
        return align(
            chains.draws,
            method="order" if order_by else "stephens",
            responsibilities=lambda parameters: self.problem.responsibilities(model.pack(dict(parameters)), rows),
            counts=rows.counts,
            pivot=chains.highest,
            order_by=ordering_keys(model, model.pack(chains.draws), order_by),
            groups=self.twin.groups,
        )

    def _order(self, point: Array, reference: Array, order_by: str | None) -> Array:
        if order_by:
            return ordering(self.problem.model, point, order_by, self.twin.groups)
        return self.problem.match(reference, point, self.twin.groups)
