"""The search for the highest maximum that is not degenerate."""

from dataclasses import dataclass, replace

import numpy as np

from em import degeneracy
from em.arrays import Array
from em.climbing import Climb, Settings, climb
from em.data import Data, Source
from em.model import Model
from em.starts import Starts

SAME_OPTIMUM = 1e-3  # log-likelihoods this close are taken for one optimum
_SAMPLE_ROWS = 2048
_GROWTH = 12
_SHORT_RUN = Settings(tol=0, max_iter=8, accelerate=False)
_LONG_RUN = Settings(tol=1e-3, max_iter=150)
_WORK = 6e6  # starts × rows × entries of a point, in one round
_FEWEST_STARTS, _MOST_STARTS = 24, 120
_MOST_ROUNDS = 12
_FINALISTS = 4
_HOPELESS = 25.0  # an optimum this far behind on a sample does not catch up on more rows


@dataclass(frozen=True)
class Candidate:
    """A distinct end point of the search, the start that first led there, and how many runs reached it."""

    log_likelihood: float
    point: Array
    start: Array
    degenerate: str | None
    hits: int = 1


@dataclass(frozen=True)
class Search:
    best: Climb
    candidates: list[Candidate]
    n_starts: int


def search(model: Model, data: Source, rng: np.random.Generator, settings: Settings) -> Search:
    """Explore on a sample of the rows, or on all when they are few, and finish on all of them."""
    sample = data.sample(max(_SAMPLE_ROWS, 8 * model.n_parameters), rng)
    found, n_starts = _explore(model, sample, rng, [], _MOST_ROUNDS)
    if sample is not data:
        found, more_starts = _on_more_rows(model, data, data.sample(_GROWTH * sample.size, rng), found, rng)
        best, polished = _polish(model, data, found, settings, np.inf)
        return Search(best, _merge([], polished), n_starts + more_starts)
    best, polished = _polish(model, data, found, Settings(min(settings.tol, Settings.tol)), 0.1)
    candidates = _merge([], polished + found[len(polished) :])
    return Search(_retrace(model, data, candidates[0], settings) or best, candidates, n_starts)


def _explore(
    model: Model, data: Data, rng: np.random.Generator, found: list[Candidate], most_rounds: int
) -> tuple[list[Candidate], int]:
    """Rounds of starts, added to what is `found`, until they stop helping. Also returns the number of starts."""
    starts, rounds, idle = Starts(model, data, rng), 0, 0
    if model.k == 1:
        return run_round(model, data, starts.fresh(1), found), 1
    n = int(np.clip(_WORK / (data.size * model.held.size), _FEWEST_STARTS, _MOST_STARTS))
    while rounds < most_rounds and (not found or idle < _patience(model, found)):
        before, found = found, run_round(model, data, _batch(starts, found, n), found)
        rounds, idle = rounds + 1, idle + 1 if before and found[0].point is before[0].point else 0
    return found, rounds * n


def _batch(starts: Starts, found: list[Candidate], n: int) -> Array:
    """Fresh starts, with moves from the best optima.

    With hardly more rows than a covariance has entries, moves would only hunt for chance alignments. Starts that were
    kept from overfitting take their place.
    """
    model, data = starts.model, starts.data
    if found and data.n_observations / model.k < 1.5 * degeneracy.shape_entries(model):
        leaders = np.array([c.point for c in found[: n // 4]])
        varied = degeneracy.without_overfit(model, data, np.concatenate([leaders, starts.fresh(n // 2 - len(leaders))]))
    elif parents := [c.point for c in found[:3] if not c.degenerate]:
        varied = starts.moves(np.array(parents), 3 * n // 4)
    else:
        return starts.fresh(n)
    return np.concatenate([starts.fresh(n - len(varied)), varied])


def _patience(model: Model, found: list[Candidate]) -> int:
    """How many rounds without a gain end the search: more where the best is seldom reached, or K is large."""
    share = 0 if found[0].degenerate else found[0].hits / sum(c.hits for c in found)
    return (1 if share > 0.6 else 2 if share > 0.25 else 4) + (model.k > 3 and len(_contenders(found, 2)) > 1)


def run_round(model: Model, data: Data, starts: Array, known: list[Candidate]) -> list[Candidate]:
    """Short runs from all the starts; the best third go on, with a few slow starters, whose optimum may be the best."""
    short = climb(model, data, starts, _SHORT_RUN)
    bad = np.array(list(map(bool, degeneracy.reasons(model, data, short.points, short.collapsed))))
    order = np.lexsort((-np.nan_to_num(short.log_likelihood, nan=-np.inf), bad))
    third = -(-len(order) // 3)
    kept = np.concatenate([order[:third], order[third::4]])
    return _merge(known, _candidates(model, data, climb(model, data, short.points[kept], _LONG_RUN), starts[kept]))


def _candidates(model: Model, data: Source, runs: Climb, starts: Array) -> list[Candidate]:
    whys = degeneracy.reasons(model, data, runs.points, runs.collapsed)
    levels = np.nan_to_num(runs.log_likelihood, nan=-np.inf).tolist()
    return [Candidate(*parts) for parts in zip(levels, runs.points, starts, whys, strict=True)]


def _rank(candidate: Candidate) -> tuple[bool, float]:
    return bool(candidate.degenerate), -candidate.log_likelihood


def _merge(known: list[Candidate], found: list[Candidate]) -> list[Candidate]:
    """Distinct optima, the sound ones first and each kind from the highest down."""
    merged = list(known)
    for new in sorted(found, key=_rank):
        for i, old in enumerate(merged):
            if abs(old.log_likelihood - new.log_likelihood) < SAME_OPTIMUM and _rank(old)[0] == _rank(new)[0]:
                merged[i] = replace(old, hits=old.hits + new.hits)
                break
        else:
            merged.append(new)
    return sorted(merged, key=_rank)


def _polish(
    model: Model, data: Source, found: list[Candidate], settings: Settings, margin: float
) -> tuple[Climb, list[Candidate]]:
    """Converge the leaders in turn, while one within `margin` of the best sound one remains."""
    runs: list[Climb] = []
    polished: list[Candidate] = []
    for old in found:
        sound = [c.log_likelihood for c in polished if not c.degenerate]
        behind = bool(sound) and old.log_likelihood < max(sound) - margin
        if behind or len(sound) >= _FINALISTS or (polished and old.degenerate):
            break
        runs.append(climb(model, data, old.point[None], settings))
        polished.append(replace(_candidates(model, data, runs[-1], old.start[None])[0], hits=old.hits))
    return runs[min(range(len(runs)), key=lambda i: _rank(polished[i]))], polished


def _retrace(model: Model, data: Source, winner: Candidate, settings: Settings) -> Climb | None:
    """The winning start again, under the user's settings and with its whole history; None if it ends elsewhere."""
    run = climb(model, data, winner.start[None], settings)
    shortfall = winner.log_likelihood - run.history[-1]
    allowed = settings.tol * (1 if settings.accelerate else 1e4) if run.converged[0] else np.inf
    return run if -SAME_OPTIMUM < shortfall <= allowed + 1e-9 and not run.collapsed[0] else None


def _contenders(ranked: list[Candidate], most: int) -> list[Candidate]:
    close = [c for c in ranked if not c.degenerate and c.log_likelihood > ranked[0].log_likelihood - _HOPELESS]
    return close[:most] or ranked[:1]


def _on_more_rows(
    model: Model, data: Source, larger: Data, found: list[Candidate], rng: np.random.Generator
) -> tuple[list[Candidate], int]:
    """Carry the optima that could still win to a larger sample, and explore on there unless one is a clear winner."""
    found = _contenders(found, 3 * _FINALISTS)
    points = np.array([c.point for c in found])
    again = _candidates(model, larger, climb(model, larger, points, replace(_LONG_RUN, tol=0.1)), points)
    ranked, n_starts = _merge([], [replace(c, hits=old.hits) for c, old in zip(again, found, strict=True)]), 0
    if ranked[0].degenerate or len(_contenders(ranked, 2)) > 1 or (larger is data and len(found) > 1):
        ranked, n_starts = _explore(model, larger, rng, ranked, _MOST_ROUNDS if larger is data else 2)
    return _contenders(ranked, _FINALISTS), n_starts
