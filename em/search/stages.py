"""The search for the highest maximum that is not degenerate: explore on few rows, and finish on all of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from em.arrays import Array
from em.data.rows import Data, Source, at_hand
from em.engine.loop import Run, Settings, climb
from em.engine.step import objective
from em.inference import boundaries, degeneracy
from em.model.mixture import Model
from em.search.ends import LONG_RUN, SAME_OPTIMUM, RunEnd, continued, distinct, ends_from, merged, race, rank
from em.search.exploring import (
    HOPELESS,
    Exploration,
    contenders,
    contenders_of_sample,
    is_contested,
    smaller_fits,
    tighter_maxima,
)
from em.search.outliers import has_outliers
from em.search.starts import Starts

MOST_OPTIMA = 20  # to finish and list; those further down are of interest to nobody
_SAMPLE_ROWS, _ROWS_A_PARAMETER = 2048, 8  # a group of 1% has 20 rows in it, and no covariance overfits it
_GROWTH = 12  # of the second sample over the first
_MOST_ROUNDS = 12  # patience usually ends a search after two to five
_ROUNDS_ON_SECOND_SAMPLE = 2  # each costs as much as a whole search on the first
_FINALISTS = 4  # each costs a run on all the rows
_CARRIED = 3 * _FINALISTS  # from the first sample, whose ranking is rougher
_ROWS_FOR_OUTLIERS = 50_000  # beyond twice this they are sampled, with the extremes
_RANKING = replace(LONG_RUN, tol=0.1)  # this only ranks the optima, for the run on all the rows
_MOST_ITERATIONS = 1000  # for an optimum that is only listed
_NEAR = 2.0  # an unfinished run this little below the best may yet pass it
_AGREED = 0.25  # of the runs, at the best optimum
_ROUNDING = 1e-9  # between two runs that end on one point


@dataclass(frozen=True)
class Search:
    best: Run
    ends: list[RunEnd]
    """Ranked."""
    n_starts: int
    nested: Model | None = None
    """The tighter model whose maximum `best` is, where every run that climbs above that maximum degenerates."""

    @property
    def point(self) -> Array:
        return self.best.point

    @property
    def sound_levels(self) -> list[float]:
        """The objective at each distinct end that is not degenerate, the highest first."""
        return [end.objective for end in self.ends if not end.degenerate]

    @property
    def sound_level(self) -> float:
        """The highest objective of a sound fit, nested ones included; NaN if there is none."""
        if self.nested:
            return self.best.objective
        return next(iter(self.sound_levels), np.nan)


def search(
    model: Model, data: Source, rng: np.random.Generator, settings: Settings, known: Sequence[tuple[Model, Array]] = ()
) -> Search:
    """`known` are the maxima of tighter structures, if they have been fitted already."""
    sample = first_sample(model, data, rng)
    starts = Starts(model, sample, rng)
    if model.k == 1:
        run = climb(model, data, starts.fresh(1)[0], settings)
        return Search(run, [RunEnd.of(model, data, run)], 1)
    first, tighter = _explored(starts, known)
    found = _on_few_rows(first, settings) if sample is data else _on_many_rows(first, data, settings)
    leader = first.ends[0]
    for nested, maximum in tighter:
        if leader.degenerate or maximum.objective > leader.objective - HOPELESS:
            found = _at_least(found, model, nested, maximum.point, data, settings)
    for nested, point in known:
        if not objective(nested, data, point[None])[0] < found.sound_level + SAME_OPTIMUM:
            found = _at_least(found, model, nested, point, data, settings)
    return found


def first_sample(model: Model, data: Source, rng: np.random.Generator) -> Data:
    return data.sample(max(_SAMPLE_ROWS, _ROWS_A_PARAMETER * model.n_parameters), rng)


def _explored(starts: Starts, known: Sequence[tuple[Model, Array]]) -> tuple[Exploration, list[tuple[Model, RunEnd]]]:
    """From the maxima of the tighter structures too. Those that were not `known` are returned.

    A curved structure's search is dear, so none is made where some maxima are known, and a structure that is not curved
    turns to them only if its own runs disagree.
    """
    model = starts.model
    unknown = [nested for nested in model.tighter if all(nested.covariance != own.covariance for own, _ in known)]
    if known:
        unknown = [nested for nested in unknown if not nested.is_curved]
    dear = [nested for nested in unknown if nested.is_curved > model.is_curved]
    tighter = tighter_maxima(starts, [nested for nested in unknown if nested.is_curved <= model.is_curved])
    exploration = Exploration(starts)
    exploration.run(_MOST_ROUNDS, [*(maximum.point for _, maximum in tighter), *(point for _, point in known)])
    if exploration.agreement < _AGREED and (further := tighter_maxima(starts, dear)):
        exploration.take_in(np.array([maximum.point for _, maximum in further]), _MOST_ROUNDS)
        tighter += further
    return exploration, tighter


def _on_few_rows(exploration: Exploration, settings: Settings) -> Search:
    """Converge the leaders, then run the winning start again under the user's settings, for its whole history."""
    model, data, ends = exploration.starts.model, exploration.starts.data, exploration.ends
    strict = Settings(min(settings.tol, Settings.tol), _MOST_ITERATIONS)
    if exploration.smaller and rank(exploration.smaller) < rank(ends[0]):
        ends = [exploration.smaller, *ends]
    leaders, unfinished = [ends[0]], []
    for place, end in enumerate(ends[1:], 1):
        if place < MOST_OPTIMA and _worth_finishing(end, ends[0]):
            leaders.append(end)
        else:
            unfinished.append(replace(end, converged=False))
    ends = merged(_off_boundaries(model, data, continued(model, data, leaders, strict), strict), unfinished)
    best = _retraced(model, data, ends[0], settings) or climb(model, data, ends[0].point, Settings(strict.tol))
    return Search(best, ends, exploration.n_starts)


def _worth_finishing(end: RunEnd, best: RunEnd) -> bool:
    """A run that crawls far below the best is on a plateau, and is neither listed nor waited for."""
    return not end.degenerate and (end.converged or end.objective > best.objective - _NEAR)


def _off_boundaries(model: Model, data: Data, ends: list[RunEnd], settings: Settings) -> list[RunEnd]:
    """A run that is stuck at a 0 or a 1 has found no maximum. Each is moved on, for as long as that gains."""
    settled: list[RunEnd] = []
    while ends:
        stuck, starts = [], []
        for end in ends:
            if (boundary := boundaries.on_boundary(model, data, end.point)).any():
                stuck.append(end)
                starts.append(boundaries.moved_inward(model, end.point, boundary))
            else:
                settled.append(end)
        if not stuck:
            break
        ends = []
        for old, new in zip(stuck, ends_from(model, data, np.array(starts), settings), strict=True):
            if not new.degenerate and new.objective > old.objective + SAME_OPTIMUM / 10:
                ends.append(replace(new, hits=old.hits))
            else:
                settled.append(old)
    return distinct(settled)


def _retraced(model: Model, data: Source, winner: RunEnd, settings: Settings) -> Run | None:
    """The run from the winner's start; None if it ends elsewhere."""
    run = climb(model, data, winner.start, settings)
    shortfall = winner.objective - run.objective
    allowed = settings.expected_shortfall if run.converged else np.inf
    return run if -SAME_OPTIMUM < shortfall <= allowed + _ROUNDING and not run.collapsed else None


def _on_many_rows(first: Exploration, data: Source, settings: Settings) -> Search:
    """Carry the optima that could still win to a larger sample, and explore on there unless one is a clear winner."""
    model, rng = first.starts.model, first.starts.rng
    larger = data.sample(_GROWTH * first.starts.data.size, rng)
    carried = contenders_of_sample(model, first.starts.data, first.ends, _CARRIED)
    second = Exploration(Starts(model, larger, rng), continued(model, larger, carried, _RANKING))
    leader = second.ends[0]
    unclear = leader.degenerate or is_contested(second.ends) or has_outliers(model, larger, leader.point)
    if unclear or (larger is data and len(carried) > 1):
        second.run(_MOST_ROUNDS if larger is data and model.has_own_m_step else _ROUNDS_ON_SECOND_SAMPLE)
    finalists = contenders(second.ends, _FINALISTS)
    if larger is not data:
        finalists = contenders_of_sample(model, second.starts.data, second.ends, _FINALISTS)
    if first.smaller and _is_dispensable(model, first.ends[0], first.smaller):
        finalists = _with_hidden_groups(model, data, finalists, first.smaller, rng)
    if unclear and larger is not data:
        finalists = _with_outliers_moved(model, data, finalists, rng)
    best, ends = _converged_in_turn(model, data, finalists, settings)
    return Search(best, ends, first.n_starts + second.n_starts)


def _converged_in_turn(
    model: Model, data: Source, finalists: list[RunEnd], settings: Settings
) -> tuple[Run, list[RunEnd]]:
    """The best run, and where the runs ended. A finalist that degenerates on the way gives its place to the next."""
    runs, ends = list[Run](), list[RunEnd]()
    for finalist in finalists:
        n_sound = sum(not end.degenerate for end in ends)
        if n_sound == _FINALISTS or (ends and finalist.degenerate):
            break
        runs.append(climb(model, data, finalist.point, settings))
        ends.append(replace(RunEnd.of(model, data, runs[-1]), hits=finalist.hits))
    best = min(range(len(runs)), key=lambda i: rank(ends[i]))
    return runs[best], distinct(ends)


def _is_dispensable(model: Model, best: RunEnd, smaller: RunEnd) -> bool:
    """Whether a component is worth so little on the sample that a group which the sample hides could replace it."""
    worth = best.objective - smaller.objective
    return bool(best.degenerate) or worth < HOPELESS + model.n_parameters / model.k


def _with_hidden_groups(
    model: Model, data: Source, finalists: list[RunEnd], smaller: RunEnd, rng: np.random.Generator
) -> list[RunEnd]:
    """The finalists on all the rows, after the weakest component was tried on each patch that the others overlook."""
    starts = Starts(model, at_hand(data), rng)
    ends = continued(model, data, [*finalists, replace(smaller, hits=0)], _RANKING)
    for _ in range(model.k):
        leader = ends[0]
        rest = next(iter(smaller_fits(model, data, leader)), smaller)
        if not len(points := starts.on_patches(rest.point, _FINALISTS)):
            break
        ends = merged(ends, ends_from(model, data, points, _RANKING))
        if ends[0].point is leader.point:
            break
    return ends


def _with_outliers_moved(model: Model, data: Source, finalists: list[RunEnd], rng: np.random.Generator) -> list[RunEnd]:
    """The finalists and, where there are outliers, the best maxima that share them out in other ways."""
    starts, leader = Starts(model, data.sample(_ROWS_FOR_OUTLIERS, rng), rng), finalists[0]
    if leader.degenerate or not len(points := starts.with_outliers_moved(leader.point)):
        return finalists
    moved = race(model, starts.data, points, settings=_RANKING)
    return continued(model, data, [*finalists, *contenders(moved, _FINALISTS)], _RANKING)


def _at_least(found: Search, model: Model, nested: Model, start: Array, data: Source, settings: Settings) -> Search:
    """A model's maximum is at least that of a model nested in it: a lower one is no answer, however sound."""
    below = climb(nested, data, start, Settings(max_iter=_MOST_ITERATIONS))
    if below.objective < found.sound_level + SAME_OPTIMUM or degeneracy.of_run(nested, data, below):
        return found
    above = climb(model, data, below.point, settings)
    end = RunEnd.of(model, data, above)
    ends = merged(found.ends, [end])
    if end.degenerate:
        return Search(below, ends, found.n_starts, nested)
    return Search(above, ends, found.n_starts)
