"""Rounds of starts on one set of rows, until they stop helping."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from em.arrays import Array
from em.data.rows import Data, Source
from em.engine.loop import Settings
from em.engine.passes import e_step
from em.inference import overfitting
from em.model.mixture import Model
from em.search.ends import LONG_RUN, RunEnd, distinct, ends_from, merged, race, rank
from em.search.starts import Starts

HOPELESS = 25.0
"""An optimum this far behind on a sample does not catch up on more rows."""
_CHANCE = 4  # standard errors of a difference between two optima on a sample
_WORK = 6e6  # starts × rows × entries of a point in one round, which then takes some tens of milliseconds
_NUMERICAL_COST = 50  # a numerical M-step evaluates the density some twenty times, and in NumPy
_FEWEST_STARTS, _MOST_STARTS = 24, 120  # below, a race has too few finalists; above, starts only repeat each other
_MOVES, _REASSIGNMENTS = 5 / 8, 1 / 6  # of a round's starts, once there are fits to vary; the rest are fresh
_NESTED_STARTS = 12  # a nested model only lends starts, and has far fewer maxima
_NESTED_ROUNDS, _NESTED_HITS = 4, 2  # its search ends when two runs agree
_ROUGH = Settings(tol=0.5, max_iter=25)  # a start need not be converged
_PATIENCE = {0.6: 1, 0.25: 2, 0.0: 4}  # idle rounds, by the share of the runs that reach the best optimum
_MANY_COMPONENTS = 4  # from here on, one move at a time explores only a part of the ways to place them
_PARENTS = 3  # the best fit alone would keep the search in one region
_PATCHES = 12  # a rare group that is not among so many of the densest is too faint to be the maximum
_ROWS_AN_ENTRY = 1.5  # with fewer rows for each entry of a covariance, moves only hunt for chance alignments


@dataclass
class Exploration:
    """`ends` holds the distinct ones so far, the best first."""

    starts: Starts
    ends: list[RunEnd] = field(default_factory=list)
    n_starts: int = 0
    smaller: RunEnd | None = None
    """The best sound fit that leaves one component empty: the maximum for K - 1."""

    def run(self, most_rounds: int, given: Sequence[Array] = ()) -> None:
        """`given` are further starts for the first round."""
        model, data = self.starts.model, self.starts.data
        work_a_start = data.size * model.held.size * (1 if model.has_own_m_step else _NUMERICAL_COST)
        n = int(np.clip(_WORK / work_a_start, _FEWEST_STARTS, _MOST_STARTS))
        idle_rounds = 0
        for _ in range(most_rounds):
            leader = self.ends[0] if self.ends else None
            if leader and idle_rounds >= self._patience():
                return
            favoured = [*given, *self._aimed_starts(idle_rounds)] if leader else list(given)
            starts = np.array([*favoured, *self._random_starts(n)])
            self.ends = merged(self.ends, race(model, data, starts, len(favoured)))
            self.n_starts += len(starts)
            idle_rounds = idle_rounds + 1 if leader and self.ends[0].point is leader.point else 0
            given = ()

    def take_in(self, starts: Array, most_rounds: int) -> None:
        """Further starts, and further rounds if one of them takes the lead."""
        leader = self.ends[0]
        self.ends = merged(self.ends, ends_from(self.starts.model, self.starts.data, starts, LONG_RUN))
        self.n_starts += len(starts)
        if self.ends[0].point is not leader.point:
            self.run(most_rounds)

    def _aimed_starts(self, idle_rounds: int) -> list[Array]:
        """A new leader has its outliers moved, and its weakest component tried on the groups that it overlooks."""
        starts, leader, aimed = self.starts, self.ends[0], list[Array]()
        if idle_rounds == 0:
            fits = smaller_fits(starts.model, starts.data, leader, list(starts.fresh(_PARENTS)))
            self.smaller = min(filter(None, [self.smaller, *fits]), key=rank, default=None)
            if not leader.degenerate:
                aimed += list(starts.with_outliers_moved(leader.point))
            if self.smaller:
                aimed += list(starts.on_patches(self.smaller.point, _PATCHES))
        return aimed

    def _random_starts(self, n: int) -> Array:
        """Fresh starts, with moves from the best optima or, on few rows, starts that were kept from overfitting."""
        starts, model, data = self.starts, self.starts.model, self.starts.data
        parents = [end.point for end in (*self.ends[:_PARENTS], self.smaller) if end and not end.degenerate]
        if self.ends and data.n_observations / model.k < _ROWS_AN_ENTRY * model.own_covariance_entries:
            leaders = np.array([end.point for end in self.ends[: n // 4]])
            varied = overfitting.shrunk(model, data, np.concatenate([leaders, starts.fresh(n // 2 - len(leaders))]))
        elif parents:
            moves = starts.moves(np.array(parents), int(_MOVES * n))
            varied = np.concatenate([moves, starts.reassignments(parents[0], int(_REASSIGNMENTS * n))])
        else:
            return starts.fresh(n)
        return np.concatenate([starts.fresh(n - len(varied)), varied])

    @property
    def agreement(self) -> float:
        """The share of the runs that reach the best sound optimum."""
        best = self.ends[0]
        return 0 if best.degenerate else best.hits / sum(end.hits for end in self.ends)

    def _patience(self) -> int:
        """How many rounds without a gain end the search: more where the best is seldom reached, or K is large."""
        rounds = next(rounds for least_share, rounds in _PATIENCE.items() if self.agreement >= least_share)
        if self.starts.model.k >= _MANY_COMPONENTS and is_contested(self.ends):
            return rounds + 1
        return rounds


def contenders(ranked: list[RunEnd], most: int) -> list[RunEnd]:
    """The optima that could still win on more rows."""
    close = [end for end in ranked if not end.degenerate and end.objective > ranked[0].objective - HOPELESS]
    return close[:most] or ranked[:1]


def contenders_of_sample(model: Model, sample: Data, ranked: list[RunEnd], most: int) -> list[RunEnd]:
    """The same, allowing for chance in the sample. That is large between optima that fit different rows well."""
    sound, counts = [end for end in ranked if not end.degenerate][:most], sample.multiplicities
    if len(sound) < 2:
        return contenders(ranked, most)
    _, by_row = e_step(model, model.unpack(np.array([end.point for end in sound])), sample.block())
    gaps = np.nan_to_num(by_row - by_row[0], posinf=0.0, neginf=0.0)
    gaps -= np.average(gaps, 1, counts)[:, None]
    margins = HOPELESS + _CHANCE * np.sqrt(gaps**2 @ np.minimum(counts, counts**2))
    return [end for end, margin in zip(sound, margins, strict=True) if end.objective > sound[0].objective - margin]


def is_contested(ranked: list[RunEnd]) -> bool:
    return len(contenders(ranked, 2)) > 1


def smaller_fits(model: Model, data: Source, best: RunEnd, others: Sequence[Array] = ()) -> list[RunEnd]:
    """Sound fits of K - 1 components, the best first: from `best` without each of its own, and from other starts."""
    if not model.is_free("weights").all():
        return []
    points = np.array([*np.repeat(best.point[None], model.k, axis=0), *others])
    starts = model.without(points, np.arange(len(points)) % model.k)
    starts = starts[np.isfinite(starts).all((1, 2))]
    return [end for end in distinct(ends_from(model, data, starts, _ROUGH)) if not end.degenerate]


def tighter_maxima(starts: Starts, models: Sequence[Model]) -> list[tuple[Model, RunEnd]]:
    """Each of the tighter structures with its best sound fit."""
    maxima = []
    for model in models:
        ends: list[RunEnd] = []
        for _ in range(_NESTED_ROUNDS):
            fresh = starts.under(model).fresh(_NESTED_STARTS)
            ends = merged(ends, race(model, starts.data, fresh, settings=_ROUGH))
            if ends[0].hits >= _NESTED_HITS:
                break
        if not ends[0].degenerate:
            maxima.append((model, ends[0]))
    return maxima
