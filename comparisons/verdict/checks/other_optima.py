"""The search for an optimum above the estimate's: from given starts, and from PyMC's own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

import bayes
from comparisons.verdict import tolerances
from comparisons.verdict.checks.estimate import Estimate
from em import Parameters

NEAR = 1.0
"""An ascent that ends this little below the maximum may only have stopped short of it."""
_WITHIN_REACH = 25.0  # the same for one that was cut off
_FEWEST_ROUNDS = 2  # one of fresh starts, and one of moves


@dataclass(frozen=True)
class BetterOptimum:
    """A sound maximum that both likelihoods verify."""

    parameters: Parameters
    log_likelihood: float
    rests_on_few_rows: bool
    """Whether it has more small components than the estimate, so that it may be a chance clump."""


@dataclass(frozen=True)
class OtherOptima:
    better: BetterOptimum | None
    of_twin: Sequence[bayes.Optimum]
    """The sound ones from PyMC's own starts, the highest first."""
    n_starts: int
    hits: int
    """How many of those starts reached the estimate's optimum."""


def other_optima(
    estimate: Estimate,
    twin: bayes.Twin,
    level: float,
    starts: Sequence[Parameters],
    further_starts: Iterator[Parameters],
    rng: np.random.Generator,
) -> OtherOptima:
    """`level` is the log-likelihood to reach or beat.

    `further_starts` may be dear. They are taken only while the estimate would otherwise be confirmed.
    """
    search = _Search(estimate, twin, level, rng)
    for start in starts:
        search.try_start(start)
    search.run_own_starts()
    while search.hits and not search.better and (further := next(further_starts, None)):
        search.try_start(further)
    best = max(search.better, key=lambda found: (not found.rests_on_few_rows, found.log_likelihood), default=None)
    return OtherOptima(best, search.own.maxima, search.own.n_starts, search.hits)


class _Search:
    def __init__(self, estimate: Estimate, twin: bayes.Twin, level: float, rng: np.random.Generator) -> None:
        self.estimate = estimate
        self.twin = twin
        self.level = level
        self.to_beat = level + tolerances.SAME_OPTIMUM
        self.own = bayes.Search(twin, rng, estimate.is_sound)
        self.better: list[BetterOptimum] = []

    @property
    def hits(self) -> int:
        converged = [optimum for optimum in self.own.maxima if optimum.converged]
        return sum(optimum.hits for optimum in converged if abs(optimum.value - self.level) <= tolerances.SAME_OPTIMUM)

    def try_start(self, start: Parameters) -> bool:
        """Whether it leads to a better optimum. A start that is itself higher may only be on its way to a spike."""
        estimate = self.estimate
        optimum = estimate.optimum_above(self.to_beat, start)
        if optimum is None:
            return False
        log_likelihood = self.twin.log_likelihood(optimum)
        if not log_likelihood > self.to_beat:
            return False
        self.better.append(BetterOptimum(optimum, log_likelihood, estimate.rests_on_few_rows(optimum)))
        return True

    def run_own_starts(self) -> None:
        """Until PyMC has beaten the level, has reached it and tried one round more, or has spent its budget."""
        examined: set[float] = set()
        reached = False
        while not self.own.exhausted:
            self.own.run_round(on_all_rows=self.own.rounds > 0 and not reached)
            self._examine_new_optima(examined)
            examined |= {optimum.value for optimum in self.own.maxima}
            decided = self.better or self.estimate.degenerate
            if reached or (decided and self.own.rounds >= _FEWEST_ROUNDS):
                return
            reached = self.hits > 0

    def _examine_new_optima(self, examined: set[float]) -> None:
        highest = next(iter(self.own.maxima), None)
        if highest and highest.value not in examined and self._may_have_stopped_short(highest):
            self.own.converge(highest)
        higher = [optimum for optimum in self.own.maxima if optimum.value > self.to_beat]
        for optimum in higher:
            if optimum.value not in examined and not self.try_start(optimum.parameters):
                self.own.discard(optimum)

    def _may_have_stopped_short(self, optimum: bayes.Optimum) -> bool:
        gap = self.level - optimum.value
        if optimum.converged:
            return tolerances.SAME_OPTIMUM < gap < NEAR
        return -NEAR < gap < _WITHIN_REACH
