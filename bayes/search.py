"""PyMC's own search for the likelihood's highest maximum, a round at a time. It has starts of its own.

The first round has fresh starts only, and later ones also moves from the best fits. The most promising starts of a
round climb PyMC's gradient. Large data is scouted on a sample.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import softmax

from bayes.arrays import Array, Named
from bayes.ascent import Ascent
from bayes.optima import SAME, Optimum, by_level
from bayes.regroupings import regroupings
from bayes.samples import could_win, scout
from bayes.starts import FIRST_STEPS, Starts
from bayes.twin import Soundness, Twin

MOST_ROUNDS = 16
"""What some 400 starts have not found, more seldom will."""
BUDGET = 3e9
"""No further round starts once evaluations × (K × rows × columns + a call's overhead) pass this: some 20 seconds."""
_CALL_OVERHEAD = 20_000  # cells that could be evaluated in the time that Python takes around one call
_FRESH, _MOVES, _SMALL_GROUPS, _STRAYS = 6, 10, 4, 4  # the starts of a later round; each kind finds optima of its own
_STARTS_A_ROUND = _FRESH + _MOVES + _SMALL_GROUPS + _STRAYS
_LEADING_ONE_IN, _LAGGING_ONE_IN = 3, 4  # of the starts are sharpened further: the leaders, and a few slow starters
_MORE_STEPS = 25  # of sharpening, which gains more for its cost than the first steps of an ascent do
_BEST_ASCENTS = 4  # in a round; one more is from a start drawn at random, in case the ranking misleads
_ITERATIONS, _LEAST_GAIN = 200, 1e-8  # of an ascent, which need only come within a thousandth of its maximum
_PARENTS = 3  # moves start from this many of the best fits, since the best may be a dead end
_CURVATURES = 3  # about this many, each a gradient for every parameter, take an ascent to its optimum
_MOST_TRIED, _CARRIED = 8, 2  # of a sample's maxima in a round: sharpened on all the rows, and climbed there


@dataclass
class _Optima:
    """What has been found on one set of rows. `maxima` are the distinct sound ones, highest first."""

    starts: Starts
    is_sound: Soundness
    maxima: list[Optimum] = field(default_factory=list)
    discarded: list[float] = field(default_factory=list)
    unsound: Optimum | None = None
    """Where an ascent ended on a spike. Its other components may still be right."""
    n_starts: int = 0
    gradients: int = 0

    @property
    def work(self) -> float:
        cost = self.starts.twin.cost + _CALL_OVERHEAD
        return (self.gradients + self.starts.evaluations) * cost

    @property
    def parents(self) -> list[Optimum]:
        """The fits that moves start from."""
        if self.maxima or self.unsound is None:
            return self.maxima[:_PARENTS]
        return [self.unsound]

    def try_starts(self, groupings: list[Array]) -> None:
        """Sharpen all a little; then the best third and a few slow starters further. The best distinct ones climb."""
        if (share := self.starts.twin.share_of_starts) < 1:
            kept = self.starts.rng.permutation(len(groupings))[: math.ceil(share * len(groupings))]
            groupings = [groupings[i] for i in kept]
        self.n_starts += len(groupings)
        early = [self.starts.sharpened(grouping, FIRST_STEPS) for grouping in groupings]
        early.sort(key=lambda pair: pair[0].value, reverse=True)
        sound = [grouping for fit, grouping in early if np.isfinite(fit.value) and self.is_sound(fit.parameters)]
        leading = len(groupings) // _LEADING_ONE_IN + 1
        promising = sound[:leading] + sound[leading::_LAGGING_ONE_IN]
        further = [self.starts.sharpened(grouping, _MORE_STEPS) for grouping in promising]
        fits = [fit for fit in _distinct([fit for fit, _ in further]) if self.is_sound(fit.parameters)]
        best, others = fits[:_BEST_ASCENTS], fits[_BEST_ASCENTS:]
        at_random = [others[i] for i in self.starts.rng.permutation(len(others))[:1]]
        for fit in best + at_random:
            self.climb(fit)

    def climb(self, start: Optimum) -> None:
        twin = self.starts.twin
        ascent = Ascent.of(twin, "likelihood")
        run = ascent.run(twin.coordinates(start.parameters), iterations=_ITERATIONS, least_gain=_LEAST_GAIN)
        self.gradients += run.evaluations
        self.add(Optimum(twin.parameters(run.vector), run.value, run.finished, start.hits))

    def add(self, optimum: Optimum) -> None:
        if not np.isfinite(optimum.value):
            return
        if not _is_among(optimum.value, self.discarded) and self.is_sound(optimum.parameters):
            self.maxima = _distinct([*self.maxima, optimum])
        else:
            self.unsound = optimum

    def remove(self, optimum: Optimum) -> None:
        self.maxima = [other for other in self.maxima if other is not optimum]


class Search:
    """`is_sound` tells a fit from a spike, so that no effort goes into spikes and none is listed."""

    def __init__(self, twin: Twin, rng: np.random.Generator, is_sound: Soundness) -> None:
        self.rounds = 0
        self._twin = twin
        self._carried: list[float] = []
        self._all = self._scout = _Optima(Starts(twin, rng), is_sound)
        if (sample := scout(twin, rng)) is not twin:
            self._scout = _Optima(Starts(sample, rng, len(twin.counts) / len(sample.counts)), is_sound)
        self._other_starts = twin.other_starts(_STARTS_A_ROUND, rng, is_sound)

    @property
    def maxima(self) -> list[Optimum]:
        """The distinct sound maxima on all the rows, highest first."""
        return self._all.maxima

    @property
    def n_starts(self) -> int:
        return self._all.n_starts + (0 if self._scout is self._all else self._scout.n_starts)

    @property
    def exhausted(self) -> bool:
        return self.rounds >= MOST_ROUNDS or self._all.work + self._scout.work > BUDGET

    @np.errstate(all="ignore")
    def run_round(self, *, on_all_rows: bool = False) -> None:
        """`on_all_rows` adds moves that no sample could guide, at far more cost."""
        self.rounds += 1
        starts, parents = self._scout.starts, self._scout.parents
        if self._twin.k == 1:
            self._scout.try_starts(starts.fresh(1))
        elif parents:
            wide = starts.fresh(_FRESH) + starts.moves(parents, _MOVES)
            self._scout.try_starts(
                wide + starts.small_groups(parents[0], _SMALL_GROUPS) + starts.strays(parents[0], _STRAYS)
            )
        else:
            self._scout.try_starts(starts.fresh(_STARTS_A_ROUND))
        if self.rounds == 1 and (of_whole_groups := regroupings(starts, _BEST_ASCENTS * _LEADING_ONE_IN)):
            self._scout.try_starts(of_whole_groups)
        for vector in next(self._other_starts):
            self._all.n_starts += 1
            self._all.climb(Optimum(self._twin.parameters(vector), -np.inf, converged=False))
        if self._scout is self._all:
            return
        self._carry()
        starts, parents = self._all.starts, self._all.parents
        if on_all_rows and parents and self._twin.k > 1:
            near = starts.small_groups(parents[0], _SMALL_GROUPS) + starts.strays(parents[0], _STRAYS)
            self._all.try_starts(near + starts.moves(parents, 1))

    def _carry(self) -> None:
        """Take the sample's maxima that could win to all the rows, each once. There the best of them climb."""
        scouted = self._scout.maxima or self._scout.parents
        sample, starts, sharpened = self._scout.starts.twin, self._all.starts, list[Optimum]()
        for optimum in [o for o in scouted if not _is_among(o.value, self._carried)][:_MOST_TRIED]:
            own, leader = (sample.coordinates(o.parameters) for o in (optimum, scouted[0]))
            is_needed = not self.maxima and len(sharpened) < _CARRIED
            if is_needed or could_win(sample, own, leader, scouted[0].value - optimum.value):
                self._carried.append(optimum.value)
                start, _ = starts.sharpened(softmax(starts.log_terms(optimum.parameters), 0), FIRST_STEPS)
                sharpened.append(replace(start, hits=optimum.hits))
        for start in sorted(sharpened, key=lambda start: start.value, reverse=True)[:_CARRIED]:
            self._all.climb(start)

    @np.errstate(all="ignore")
    def start_from(self, parameters: Named) -> None:
        """Let later moves start from a fit that was found elsewhere. This search is then no evidence for that fit."""
        self._scout.climb(Optimum(parameters, -np.inf, converged=False))

    def converge(self, optimum: Optimum) -> None:
        """Go on from a listed maximum with the curvature's help. On a long ridge a brief ascent stops short."""
        twin = self._twin
        end = Ascent.of(twin, "likelihood").converge(twin.coordinates(optimum.parameters))
        self._all.gradients += _CURVATURES * twin.size
        self._all.remove(optimum)
        self._all.add(Optimum.at(twin, end, optimum.hits))

    def discard(self, optimum: Optimum) -> None:
        """Forget a listed point that proved to be on its way to a spike, so that no more moves start from it."""
        self._all.remove(optimum)
        self._all.discarded.append(optimum.value)


def _is_among(value: float, values: list[float]) -> bool:
    return any(abs(value - other) < SAME for other in values)


def _distinct(optima: list[Optimum]) -> list[Optimum]:
    """Highest first, with the hits of those at one level added up."""
    return [
        replace(group[0], converged=any(o.converged for o in group), hits=sum(o.hits for o in group))
        for group in by_level(optima, lambda optimum: optimum.value)
    ]
