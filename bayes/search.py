"""PyMC's own search for the likelihood's highest maximum, a round at a time. It never sees an EM estimate.

A start is a grouping of the rows. It is sharpened by summarising the groups and sharing the rows out again under
PyMC's densities, and the most promising starts then climb PyMC's gradient. The first round has random groupings, some
sharpened under a nested model; later rounds also move one component of the best fits. Large data is scouted on a
sample.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import logsumexp, softmax

from bayes.arrays import Array, Named
from bayes.families.base import Family
from bayes.groupings import Groupings
from bayes.mixture import Mixture
from bayes.optima import SAME, Optimum, as_optimum, ascent, sample_size, sampled

STARTS_A_ROUND = 24
MOST_ROUNDS = 16
BUDGET = 3e9
"""No further round starts once evaluations × (K × rows × columns + a call's overhead) pass this: some 20 seconds."""
_CALL_OVERHEAD = 20_000
_FIRST_STEPS, _MORE_STEPS = 6, 25
_SETTLED = 1e-3  # a sharpening step that gains less ends the sharpening
_ASCENTS = 5
_ITERATIONS, _LEAST_GAIN = 200, 1e-8
_PARENTS = 3
_CURVATURES = 3  # about this many, each a gradient for every parameter, take an ascent to its peak
_CARRIED, _HOPELESS = 2, 25.0  # of a sample's maxima: how many a round takes to all the rows, and from how far behind
_MOVES_ON_ALL_ROWS = 4


@dataclass
class _Rows:
    """The search on one set of rows. `maxima` are the distinct sound ones, highest first."""

    mixture: Mixture
    family: Family
    rng: np.random.Generator
    is_sound: Callable[[Named], bool]
    maxima: list[Optimum] = field(default_factory=list)
    discarded: list[float] = field(default_factory=list)
    unsound: Optimum | None = None
    """Where an ascent ended on a spike. Its other components may still be right."""
    work: float = 0.0

    def __post_init__(self) -> None:
        self.groupings = Groupings(self.family, self.mixture.k, self.rng)
        self._log_terms, self._climber = self.mixture.log_terms(), ascent(self.mixture, "likelihood")

    def spend(self, evaluations: int) -> None:
        self.work += evaluations * (self.mixture.k * self.family.values.size + _CALL_OVERHEAD)

    def log_terms(self, parameters: Named) -> Array:
        """NaN where a covariance is singular."""
        self.spend(2)
        try:
            return self._log_terms(self.mixture.coordinates(parameters))
        except np.linalg.LinAlgError:
            return np.full((self.mixture.k, len(self.family.counts)), np.nan)

    def sharpened(self, grouping: Array, steps: int, family: Family | None = None) -> tuple[Optimum, Array]:
        """The summary after some steps, and its grouping. A group with no rows stays empty: that is K - 1."""
        value, empty, family = -np.inf, ~grouping.any(1), family or self.family
        for _ in range(steps):
            parameters = self.mixture.summarise(grouping * family.counts, family, family.least_prior_rows)
            terms = self.log_terms(parameters)
            terms[empty] = -np.inf
            odds = np.exp(terms - (top := terms.max(0)))
            before, value = value, float((top + np.log(total := odds.sum(0))) @ self.family.counts)
            grouping = odds / total
            if not value > before + _SETTLED * self.mixture.stands_for:
                break
        return Optimum(parameters, value if np.isfinite(value) else -np.inf, False), grouping

    def race(self, starts: list[Array]) -> None:
        """Sharpen all the starts a little, and the better half further. The best distinct ones climb to the top."""
        early = sorted((self.sharpened(start, _FIRST_STEPS) for start in starts), key=lambda pair: -pair[0].value)
        sound = [grouping for fit, grouping in early if np.isfinite(fit.value) and self.is_sound(fit.parameters)]
        kept = sound[: len(starts) // 3 + 1] + sound[len(starts) // 3 + 1 :: 4]
        later = distinct([self.sharpened(grouping, _MORE_STEPS)[0] for grouping in kept])
        new = [fit for fit in later if self.is_sound(fit.parameters)]
        for fit in new[: _ASCENTS - 1] + list(self.rng.permutation(np.array(new[_ASCENTS - 1 :]))[:1]):
            self.climb(fit)

    def climb(self, start: Optimum) -> None:
        run = self._climber.run(self.mixture.coordinates(start.parameters), None, _ITERATIONS, _LEAST_GAIN)
        self.spend(run.evaluations)
        self.add(Optimum(self.mixture.parameters(run.vector), run.value, run.finished, start.hits))

    def add(self, optimum: Optimum) -> None:
        known_unsound = any(abs(optimum.value - value) < SAME for value in self.discarded)
        if np.isfinite(optimum.value) and not known_unsound and self.is_sound(optimum.parameters):
            self.maxima = distinct([*self.maxima, optimum])
        elif np.isfinite(optimum.value):
            self.unsound = optimum

    @property
    def parents(self) -> list[Optimum]:
        """The fits that moves start from."""
        return self.maxima[:_PARENTS] or ([self.unsound] if self.unsound else [])

    def without(self, optimum: Optimum, component: int) -> tuple[Array, Array]:
        """The grouping of a fit that has lost a component, and its log-density at each row."""
        terms = self.log_terms(optimum.parameters)
        terms[component] = -np.inf
        return softmax(terms, 0), logsumexp(terms, 0)

    def fresh(self, n: int) -> list[Array]:
        """Random groupings, and those of nested models: a tighter structure, or K - 1 with one group split."""
        groupings, starts = self.groupings, []
        for i in range(n):
            hidden = self.family.has_covariances and i % 4 == 1
            start = groupings.along_least_normal_axes() if hidden else groupings.random()
            if self.family.tighter and i % 4 < 2:
                start = self.sharpened(start, 2 * _FIRST_STEPS, self.family.tighter[i // 8 % len(self.family.tighter)])[
                    1
                ]
            elif self.mixture.k > 2 and i % 4 == 2:
                smaller = self.sharpened(groupings.random(empty=True), _FIRST_STEPS)[1]
                start = groupings.with_split(smaller, int(smaller.sum(1).argmin()))
            starts.append(start)
        return [start for start in starts if np.isfinite(start).all()]

    def moves(self, n: int) -> list[Array]:
        """One component of a good fit is put on half of another, or on a patch of rows."""
        starts = []
        for i in range(n):
            component = int(self.rng.integers(self.mixture.k))
            rest = self.without(self.parents[i % len(self.parents)], component)[0]
            move = self.groupings.with_split if self.rng.random() < 0.6 else self.groupings.with_random_patch
            starts.append(move(rest, component))
        return [start for start in starts if np.isfinite(start).all()]

    def strays(self, n: int) -> list[Array]:
        """The best fit with some of its least likely rows moved."""
        terms = self.log_terms(self.parents[0].parameters)
        responsibilities, log_density = softmax(terms, 0), logsumexp(terms, 0)
        return [self.groupings.with_strays_moved(responsibilities, log_density) for _ in range(n)]

    def crowded_patches(self, n: int) -> list[Array]:
        """The component that the best fit misses least is put where the others leave most rows unexplained.

        Without covariances a group can hide only in a tail.
        """
        smaller = [self.without(self.parents[0], c)[0] for c in range(self.mixture.k)]
        fits = [self.sharpened(grouping, _FIRST_STEPS // 2)[0] for grouping in smaller]
        component = int(np.argmax([fit.value for fit in fits]))
        if not np.isfinite(fits[component].value):
            return []
        rest, log_density = self.without(fits[component], component)
        if not self.family.has_covariances:
            return [self.groupings.with_tail(rest, component) for _ in range(n)]
        centres = self.groupings.crowded_rows(log_density)
        return [self.groupings.with_crowded_patch(rest, component, centres) for _ in range(n)]


class Search:
    """`is_sound` tells a fit from a spike, so that no effort goes into spikes and none is listed."""

    def __init__(self, mixture: Mixture, rng: np.random.Generator, is_sound: Callable[[Named], bool]) -> None:
        self.rounds = self.n_starts = 0
        self._all = self._scout = _Rows(mixture, mixture.family, rng, is_sound)
        self._carried: list[float] = []
        if len(mixture.family.values) > 2 * sample_size(mixture):
            some = sampled(mixture.family, sample_size(mixture), rng)
            self._scout = _Rows(mixture.on_rows(some.values, some.counts), some, rng, is_sound)

    @property
    def maxima(self) -> list[Optimum]:
        """The distinct sound maxima on all the rows, highest first."""
        return self._all.maxima

    @property
    def exhausted(self) -> bool:
        return self.rounds >= MOST_ROUNDS or self._all.work + self._scout.work > BUDGET

    @np.errstate(all="ignore")
    def run_round(self, *, on_all_rows: bool = False) -> None:
        """`on_all_rows` adds moves that no sample could guide, at far more cost."""
        scout, n = self._scout, STARTS_A_ROUND if self._all.mixture.k > 1 else 1
        if scout.parents and n > 1:
            starts = (
                scout.fresh(n // 4) + scout.moves(5 * n // 12) + scout.crowded_patches(n // 6) + scout.strays(n // 6)
            )
        else:
            starts = scout.fresh(n)
        self._race(scout, starts)
        if scout is not self._all:
            self._carry()
            if on_all_rows and self._all.parents and n > 1:
                rows, n = self._all, _MOVES_ON_ALL_ROWS
                self._race(rows, rows.crowded_patches(n) + rows.strays(n) + rows.moves(1))
        self.rounds += 1

    def _race(self, rows: _Rows, starts: list[Array]) -> None:
        rows.race(starts)
        self.n_starts += len(starts)

    def _carry(self) -> None:
        """Take the sample's best maxima to all the rows, each once."""
        scouted, margin = self._scout.maxima or self._scout.parents, _HOPELESS * self._scout.mixture.stands_for
        new = [o for o in scouted if not any(abs(o.value - value) < SAME for value in self._carried)]
        for optimum in new[:_CARRIED]:
            if optimum.value > scouted[0].value - margin or not self.maxima:
                self._carried.append(optimum.value)
                grouping = softmax(self._all.log_terms(optimum.parameters), 0)
                self._all.climb(replace(self._all.sharpened(grouping, _FIRST_STEPS)[0], hits=optimum.hits))

    def converge(self, optimum: Optimum) -> None:
        """Go on from a listed maximum with the curvature's help. On a long ridge a brief ascent stops short."""
        mixture = self._all.mixture
        peak = ascent(mixture, "likelihood").to_peak(mixture.coordinates(optimum.parameters))
        self._all.spend(_CURVATURES * mixture.size)
        self._all.maxima = [other for other in self.maxima if other is not optimum]
        self._all.add(as_optimum(mixture, peak, optimum.hits))

    def discard(self, optimum: Optimum) -> None:
        """Forget a listed point that proved to be on its way to a spike, so that no more moves start from it."""
        self._all.maxima = [other for other in self.maxima if other is not optimum]
        self._all.discarded.append(optimum.value)


def distinct(optima: list[Optimum]) -> list[Optimum]:
    """Highest first, with the hits of those at one level added up."""
    found: list[Optimum] = []
    for optimum in sorted((o for o in optima if np.isfinite(o.value)), key=lambda o: -o.value):
        if found and found[-1].value - optimum.value < SAME:
            converged = found[-1].converged or optimum.converged
            found[-1] = replace(found[-1], converged=converged, hits=found[-1].hits + optimum.hits)
        else:
            found.append(optimum)
    return found
