"""The search for the highest maximum that is not degenerate."""

from dataclasses import dataclass, replace

import numpy as np

from em.arrays import Array
from em.data.rows import Data, Source, at_hand
from em.engine.loop import Climb, Settings, climb
from em.inference import anatomy
from em.model.mixture import Model
from em.search.candidates import LONG_RUN, SAME_OPTIMUM, Candidate, continued, ends, merged, race, rank
from em.search.exploring import HOPELESS, Exploration, contenders, smaller_fits, tighter_maxima
from em.search.outliers import has_outliers
from em.search.starts import Starts

MOST_OPTIMA = 20
_SAMPLE_ROWS, _ROWS_A_PARAMETER = 2048, 8
_GROWTH = 12  # of the second sample over the first
_MOST_ROUNDS, _ROUNDS_ON_SECOND_SAMPLE = 12, 2
_FINALISTS = 4
_ROWS_FOR_OUTLIERS = 50_000  # beyond twice this they are sampled, with the extremes
_ON_SECOND_SAMPLE = replace(LONG_RUN, tol=0.1)  # this only ranks the optima, for the run on all the rows
_MOST_ITERATIONS = 1000  # for an optimum that is only listed
_NEAR = 2.0  # an unfinished run this little below the best may yet pass it


@dataclass(frozen=True)
class Search:
    best: Climb
    candidates: list[Candidate]
    n_starts: int
    nested: Model | None = None
    """The tighter model whose maximum `best` is, where every run that climbs above that maximum degenerates."""

    @property
    def point(self) -> Array:
        return self.best.points[0]

    @property
    def sound_levels(self) -> list[float]:
        """The log-likelihood of each distinct end that is not degenerate, the highest first."""
        return [c.log_likelihood for c in self.candidates if not c.degenerate]

    @property
    def sound_level(self) -> float:
        """The highest log-likelihood of a sound fit, nested ones included; NaN if there is none."""
        if self.nested:
            return self.best.history[-1]
        return np.nan if self.candidates[0].degenerate else self.candidates[0].log_likelihood


def search(model: Model, data: Source, rng: np.random.Generator, settings: Settings) -> Search:
    """Explore on a sample of the rows, or on all when they are few, and finish on all of them."""
    sample = data.sample(max(_SAMPLE_ROWS, _ROWS_A_PARAMETER * model.n_parameters), rng)
    starts = Starts(model, sample, rng)
    if model.k == 1:
        run = climb(model, data, start := starts.fresh(1), settings)
        return Search(run, ends(model, data, run, start), 1)
    tighter, first = tighter_maxima(starts), Exploration(starts)
    first.run(_MOST_ROUNDS, [maximum.point for _, maximum in tighter])
    found = _on_few_rows(first, settings) if sample is data else _on_many_rows(first, data, settings)
    leader = first.found[0]
    for nested, maximum in tighter:
        if leader.degenerate or maximum.log_likelihood > leader.log_likelihood - HOPELESS:
            found = _at_least(found, model, nested, maximum, data, settings)
    return found


def _on_few_rows(exploration: Exploration, settings: Settings) -> Search:
    """Converge the leaders, then run the winning start again under the user's settings, for its whole history."""
    model, data = exploration.starts.model, exploration.starts.data
    strict, found = Settings(min(settings.tol, Settings.tol), _MOST_ITERATIONS), exploration.found
    if exploration.smaller and rank(exploration.smaller) < rank(found[0]):
        found = [exploration.smaller, *found]
    leaders = [c for c in found[:MOST_OPTIMA] if c is found[0] or _worth_finishing(c, found[0])]
    finished = _off_boundaries(model, data, continued(model, data, leaders, strict), strict)
    found = merged(finished, [replace(c, converged=False) for c in found if not any(c is other for other in leaders)])
    best = _retraced(model, data, found[0], settings)
    if best is None:
        best = climb(model, data, found[0].point[None], Settings(strict.tol))
    return Search(best, found, exploration.n_starts)


def _worth_finishing(candidate: Candidate, best: Candidate) -> bool:
    """A run that crawls far below the best is on a plateau, and is neither listed nor waited for."""
    return not candidate.degenerate and (candidate.converged or candidate.log_likelihood > best.log_likelihood - _NEAR)


def _off_boundaries(model: Model, data: Data, found: list[Candidate], settings: Settings) -> list[Candidate]:
    """A run that is stuck at a 0 or a 1 has found no maximum. Each is moved on, for as long as that gains."""
    settled: list[Candidate] = []
    while found:
        boundaries = [anatomy.on_boundary(model, data, c.point) for c in found]
        settled += [c for c, boundary in zip(found, boundaries, strict=True) if not boundary.any()]
        stuck = [(c, boundary) for c, boundary in zip(found, boundaries, strict=True) if boundary.any()]
        if not stuck:
            break
        starts = np.array([anatomy.moved_inward(model, c.point, boundary) for c, boundary in stuck])
        found = []
        for (old, _), new in zip(stuck, ends(model, data, climb(model, data, starts, settings), starts), strict=True):
            if not new.degenerate and new.log_likelihood > old.log_likelihood + SAME_OPTIMUM / 10:
                found.append(replace(new, hits=old.hits))
            else:
                settled.append(old)
    return merged([], settled)


def _retraced(model: Model, data: Source, winner: Candidate, settings: Settings) -> Climb | None:
    """The run from the winner's start; None if it ends elsewhere."""
    run = climb(model, data, winner.start[None], settings)
    shortfall = winner.log_likelihood - run.history[-1]
    allowed = settings.expected_shortfall if run.converged[0] else np.inf
    return run if -SAME_OPTIMUM < shortfall <= allowed + 1e-9 and not run.collapsed[0] else None


def _on_many_rows(first: Exploration, data: Source, settings: Settings) -> Search:
    """Carry the optima that could still win to a larger sample, and explore on there unless one is a clear winner."""
    model, rng = first.starts.model, first.starts.rng
    larger = data.sample(_GROWTH * first.starts.data.size, rng)
    carried = contenders(first.found, 3 * _FINALISTS)
    second = Exploration(Starts(model, larger, rng), continued(model, larger, carried, _ON_SECOND_SAMPLE))
    leader = second.found[0]
    unclear = leader.degenerate or len(contenders(second.found, 2)) > 1 or has_outliers(model, larger, leader.point)
    if unclear or (larger is data and len(carried) > 1):
        second.run(_MOST_ROUNDS if larger is data else _ROUNDS_ON_SECOND_SAMPLE, [])
    finalists = contenders(second.found, _FINALISTS)
    if first.smaller and _is_dispensable(model, first.found[0], first.smaller):
        finalists = _with_hidden_groups(model, data, finalists, first.smaller, rng)
    if unclear and larger is not data:
        finalists = _with_outliers_moved(model, data, finalists, rng)
    return Search(*_converged_in_turn(model, data, finalists, settings), first.n_starts + second.n_starts)


def _converged_in_turn(
    model: Model, data: Source, finalists: list[Candidate], settings: Settings
) -> tuple[Climb, list[Candidate]]:
    """The best run, and where the runs ended. A finalist that degenerates on the way gives its place to the next."""
    runs, found = list[Climb](), list[Candidate]()
    for finalist in finalists:
        sound = [c.log_likelihood for c in found if not c.degenerate]
        if len(sound) == _FINALISTS or (found and finalist.degenerate):
            break
        runs.append(climb(model, data, finalist.point[None], settings))
        found.append(replace(ends(model, data, runs[-1], finalist.point[None])[0], hits=finalist.hits))
    return runs[min(range(len(runs)), key=lambda i: rank(found[i]))], merged([], found)


def _is_dispensable(model: Model, best: Candidate, smaller: Candidate) -> bool:
    """Whether a component is worth so little on the sample that a group which the sample hides could replace it."""
    worth = best.log_likelihood - smaller.log_likelihood
    return bool(best.degenerate) or worth < HOPELESS + model.n_parameters / model.k


def _with_hidden_groups(
    model: Model, data: Source, finalists: list[Candidate], smaller: Candidate, rng: np.random.Generator
) -> list[Candidate]:
    """The finalists on all the rows, after the weakest component was tried on each patch that the others overlook."""
    starts = Starts(model, at_hand(data), rng)
    found = continued(model, data, [*finalists, replace(smaller, hits=0)], _ON_SECOND_SAMPLE)
    for _ in range(model.k):
        leader = found[0]
        rest = next(iter(smaller_fits(model, data, leader)), smaller)
        if not len(points := starts.on_patches(rest.point, _FINALISTS)):
            break
        found = merged(found, ends(model, data, climb(model, data, points, _ON_SECOND_SAMPLE), points))
        if found[0].point is leader.point:
            break
    return found


def _with_outliers_moved(
    model: Model, data: Source, finalists: list[Candidate], rng: np.random.Generator
) -> list[Candidate]:
    """The finalists and, where there are outliers, the best maxima that share them out in other ways."""
    starts, leader = Starts(model, data.sample(_ROWS_FOR_OUTLIERS, rng), rng), finalists[0]
    if leader.degenerate or not (points := starts.with_outliers_moved(leader.point)):
        return finalists
    moved = race(model, starts.data, np.array(points), settings=_ON_SECOND_SAMPLE)
    return continued(model, data, [*finalists, *contenders(moved, _FINALISTS)], _ON_SECOND_SAMPLE)


def _at_least(
    found: Search, model: Model, nested: Model, maximum: Candidate, data: Source, settings: Settings
) -> Search:
    """A model's maximum is at least that of a model nested in it: a lower one is no answer, however sound."""
    below = climb(nested, data, maximum.point[None], Settings(max_iter=_MOST_ITERATIONS))
    if below.history[-1] < found.sound_level + SAME_OPTIMUM:
        return found
    if ends(nested, data, below, maximum.point[None])[0].degenerate:
        return found
    above = climb(model, data, below.points, settings)
    (end,) = ends(model, data, above, below.points)
    candidates = merged(found.candidates, [end])
    if end.degenerate:
        return Search(below, candidates, found.n_starts, nested)
    return Search(above, candidates, found.n_starts)
