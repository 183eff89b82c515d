"""Rounds of starts on one set of rows, until they stop helping."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from em.arrays import Array
from em.data.rows import Source
from em.engine.loop import Settings, climb
from em.inference import overfitting
from em.model.mixture import Model
from em.search.candidates import Candidate, ends, merged, race, rank
from em.search.starts import Starts

HOPELESS = 25.0
"""An optimum this far behind on a sample does not catch up on more rows."""
_WORK = 6e6  # starts × rows × entries of a point, in one round
_FEWEST_STARTS, _MOST_STARTS = 24, 120
_NESTED_STARTS = 12  # a nested model only lends starts, and has far fewer maxima
_NESTED_ROUNDS, _NESTED_HITS = 4, 2
_ROUGH = Settings(tol=0.5, max_iter=25)  # a start need not be converged
_PATIENCE = {0.6: 1, 0.25: 2, 0.0: 4}  # idle rounds, by the share of the runs that reach the best optimum
_MANY_COMPONENTS = 4  # from here on, one move at a time explores only a part of the ways to place them
_PARENTS = 3
_PATCHES = 12
_ROWS_AN_ENTRY = 1.5  # with fewer rows for each entry of a covariance, moves only hunt for chance alignments


@dataclass
class Exploration:
    """`found` holds the distinct end points so far, the best first."""

    starts: Starts
    found: list[Candidate] = field(default_factory=list)
    n_starts: int = 0
    smaller: Candidate | None = None
    """The best sound fit that leaves one component empty: the maximum for K - 1."""

    def run(self, most_rounds: int, first: list[Array]) -> None:
        """`first` are starts for the first round."""
        model, data, idle = self.starts.model, self.starts.data, 0
        n = int(np.clip(_WORK / (data.size * model.held.size), _FEWEST_STARTS, _MOST_STARTS))
        for _ in range(most_rounds):
            if self.found and idle >= self._patience():
                return
            if self.found and not idle:
                fits = smaller_fits(model, data, self.found[0], list(self.starts.fresh(_PARENTS)))
                self.smaller = min(filter(None, [self.smaller, *fits]), key=rank, default=None)
                if not self.found[0].degenerate:
                    first = [*first, *self.starts.with_outliers_moved(self.found[0].point)]
            if self.smaller and idle % self._patience() == 0:
                first = [*first, *self.starts.on_patches(self.smaller.point, _PATCHES)]
            batch, leader = np.array([*first, *self._batch(n)]), self.found[:1]
            self.found = merged(self.found, race(model, data, batch, len(first)))
            self.n_starts, first = self.n_starts + len(batch), []
            idle = idle + 1 if leader and self.found[0].point is leader[0].point else 0

    def _batch(self, n: int) -> Array:
        """Fresh starts, with moves from the best optima or, on few rows, starts that were kept from overfitting."""
        starts, model, data = self.starts, self.starts.model, self.starts.data
        parents = [c.point for c in (*self.found[:_PARENTS], self.smaller) if c and not c.degenerate]
        if self.found and data.n_observations / model.k < _ROWS_AN_ENTRY * overfitting.shape_entries(model):
            leaders = np.array([c.point for c in self.found[: n // 4]])
            varied = overfitting.shrunk(model, data, np.concatenate([leaders, starts.fresh(n // 2 - len(leaders))]))
        elif parents:
            varied = np.concatenate(
                [starts.moves(np.array(parents), 5 * n // 8), starts.reassignments(parents[0], n // 6)]
            )
        else:
            return starts.fresh(n)
        return np.concatenate([starts.fresh(n - len(varied)), varied])

    def _patience(self) -> int:
        """How many rounds without a gain end the search: more where the best is seldom reached, or K is large."""
        best = self.found[0]
        share = 0 if best.degenerate else best.hits / sum(c.hits for c in self.found)
        rounds = next(rounds for least_share, rounds in _PATIENCE.items() if share >= least_share)
        if self.starts.model.k >= _MANY_COMPONENTS and len(contenders(self.found, 2)) > 1:
            return rounds + 1
        return rounds


def contenders(ranked: list[Candidate], most: int) -> list[Candidate]:
    """The optima of a sample that could still win on more rows."""
    close = [c for c in ranked if not c.degenerate and c.log_likelihood > ranked[0].log_likelihood - HOPELESS]
    return close[:most] or ranked[:1]


def smaller_fits(model: Model, data: Source, best: Candidate, others: Sequence[Array] = ()) -> list[Candidate]:
    """Sound fits of K - 1 components, the best first: from `best` without each of its own, and from other starts."""
    if not model.is_free("weights").all():
        return []
    points = np.array([*[best.point] * model.k, *others])
    starts = model.without(points, np.arange(len(points)) % model.k)
    starts = starts[np.isfinite(starts).all((1, 2))]
    return [c for c in merged([], ends(model, data, climb(model, data, starts, _ROUGH), starts)) if not c.degenerate]


def tighter_maxima(starts: Starts) -> list[tuple[Model, Candidate]]:
    """Each tighter structure with its best sound fit. Its search goes on until two runs agree."""
    maxima = []
    for model in starts.model.tighter:
        found: list[Candidate] = []
        for _ in range(_NESTED_ROUNDS):
            fresh = starts.under(model).fresh(_NESTED_STARTS)
            found = merged(found, race(model, starts.data, fresh, settings=_ROUGH))
            if found[0].hits >= _NESTED_HITS:
                break
        if not found[0].degenerate:
            maxima.append((model, found[0]))
    return maxima
