"""The starts of PyMC's search. Each is a grouping of the rows, (K, rows).

A grouping is *sharpened* by summarising its groups and sharing the rows out again under PyMC's densities.
"""

from collections.abc import Sequence
from enum import Enum, auto
from itertools import cycle

import numpy as np
from scipy.special import logsumexp, softmax

from bayes.arrays import Array, Named
from bayes.groupings import Groupings
from bayes.optima import Optimum
from bayes.twin import Summaries, Twin

FIRST_STEPS = 6
"""Enough sharpening to tell a promising start from a poor one."""
_TIGHTER_STEPS = 12  # a tighter structure must settle before it is loosened
_WITHOUT_STEPS = 3  # enough for the other components to take over the rows of a lost one
_SETTLED = 1e-3  # a step that gains less ends the sharpening
_IMPOSSIBLE = -1e300  # stands for log 0, so that a row which only a lost component could give is shared out
_SPLITS = 0.6  # the share of moves that split a component; the others take a patch
_TURNS_A_STRUCTURE = 8  # fresh starts before the next tighter structure takes over


class _Fresh(Enum):
    TIGHTER = auto()
    """A random grouping, sharpened under a tighter structure, which has fewer optima."""
    HIDDEN_SPLIT = auto()
    """The same from a split that no single column shows."""
    GROWN = auto()
    """A fit of K - 1 components with one of them split."""
    RANDOM = auto()


class Starts:
    """`stands_for` is how many of the data's rows there are for each of the twin's. `evaluations` counts the work."""

    def __init__(self, twin: Twin, rng: np.random.Generator, stands_for: float = 1.0) -> None:
        self.twin, self.rng, self.stands_for = twin, rng, stands_for
        self.evaluations = 0
        self.groupings = Groupings(twin, rng)
        self._log_terms = twin.log_terms()

    def log_terms(self, parameters: Named) -> Array:
        """log(weight × density), (K, rows); NaN if a covariance is singular."""
        self.evaluations += 1 + self.twin.summaries.evaluations
        try:
            return self._log_terms(self.twin.coordinates(parameters))
        except np.linalg.LinAlgError:
            return np.full((self.twin.k, len(self.twin.counts)), np.nan)

    def sharpened(self, grouping: Array, steps: int, summaries: Summaries | None = None) -> tuple[Optimum, Array]:
        """The summary after some steps, and its grouping. A group with no rows stays empty: that is K - 1."""
        summaries = summaries or self.twin.summaries
        empty = ~grouping.any(1)
        value, near = -np.inf, None
        for _ in range(steps):
            parameters = near = summaries.sharp(grouping, near)
            log_terms = self.log_terms(parameters)
            log_terms[empty] = -np.inf
            highest = log_terms.max(0)
            odds = np.exp(log_terms - highest)
            total = odds.sum(0)
            grouping = odds / total
            before, value = value, float((highest + np.log(total)) @ self.twin.counts)
            if not value > before + _SETTLED * self.stands_for:
                break
        return Optimum(parameters, value if np.isfinite(value) else -np.inf, converged=False), grouping

    def fresh(self, n: int) -> list[Array]:
        """Starts that owe nothing to earlier fits, of each kind in turn."""
        starts = []
        for i, kind in zip(range(n), cycle(_Fresh)):
            if kind is _Fresh.HIDDEN_SPLIT and self.twin.summaries.has_covariances:
                start = self.groupings.along_least_normal_axes()
            else:
                start = self.groupings.random()
            if kind in (_Fresh.TIGHTER, _Fresh.HIDDEN_SPLIT) and (tighter := self.twin.summaries.tighter):
                _, start = self.sharpened(start, _TIGHTER_STEPS, tighter[i // _TURNS_A_STRUCTURE % len(tighter)])
            elif kind is _Fresh.GROWN and self.twin.k > 2:
                _, smaller = self.sharpened(self.groupings.random(empty=True), FIRST_STEPS)
                start = self.groupings.with_split(smaller, int(smaller.sum(1).argmin()))
            starts.append(start)
        return _usable(starts)

    def moves(self, parents: Sequence[Optimum], n: int) -> list[Array]:
        """One component of a good fit is put on half of another, or on a patch of rows."""
        starts = []
        for i in range(n):
            component = int(self.rng.integers(self.twin.k))
            rest, _ = self._without(parents[i % len(parents)], component)
            move = self.groupings.with_split if self.rng.random() < _SPLITS else self.groupings.with_random_patch
            starts.append(move(rest, component))
        return _usable(starts)

    def strays(self, parent: Optimum, n: int) -> list[Array]:
        """A fit with some of its least likely rows moved.

        With covariances, those are the rows that wider ones would help most, whatever cells are blank.
        """
        log_terms = self.log_terms(parent.parameters)
        closeness = logsumexp(log_terms, 0)
        if self.twin.summaries.has_covariances:
            wider = self.twin.summaries.widened(parent.parameters)
            closeness -= logsumexp(self.log_terms(wider), 0)
        return [self.groupings.with_strays_moved(softmax(log_terms, 0), closeness) for _ in range(n)]

    def small_groups(self, parent: Optimum, n: int) -> list[Array]:
        """The component that a fit misses least is put where the others leave most rows unexplained.

        Without covariances a group can hide only in a tail.
        """
        smaller = [self._without(parent, component)[0] for component in range(self.twin.k)]
        fits = [self.sharpened(grouping, _WITHOUT_STEPS)[0] for grouping in smaller]
        component = int(np.argmax([fit.value for fit in fits]))
        if not np.isfinite(fits[component].value):
            return []
        rest, log_density = self._without(fits[component], component)
        if not self.twin.summaries.has_covariances:
            return [self.groupings.with_tail(rest, component) for _ in range(n)]
        centres = self.groupings.crowded_rows(log_density)
        return [self.groupings.with_crowded_patch(rest, component, centres) for _ in range(n)]

    def _without(self, fit: Optimum, component: int) -> tuple[Array, Array]:
        """The grouping of a fit that has lost a component, and its log-density at each row."""
        log_terms = np.maximum(self.log_terms(fit.parameters), _IMPOSSIBLE)
        log_terms[component] = -np.inf
        return softmax(log_terms, 0), logsumexp(log_terms, 0)


def _usable(starts: list[Array]) -> list[Array]:
    return [start for start in starts if np.isfinite(start).all()]
