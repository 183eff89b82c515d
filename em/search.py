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
    found, n_starts = explore(model, sample, rng)
    if sample is not data:
        best, polished = _polish(model, data, _on_more_rows(model, data, sample, found, rng), settings, np.inf)
        return Search(best, _merge([], polished), n_starts)
    best, polished = _polish(model, data, found, Settings(min(settings.tol, Settings.tol)), 0.1)
    candidates = _merge([], polished + found[len(polished) :])
    return Search(_retrace(model, data, candidates[0], settings) or best, candidates, n_starts)


def explore(model: Model, data: Data, rng: np.random.Generator) -> tuple[list[Candidate], int]:
    """Fresh starts, then rounds of moves from the best optima until none helps. Also returns the number of starts."""
    starts = Starts(model, data, rng)
    n = 1 if model.k == 1 else int(np.clip(_WORK / (data.size * model.held.size), _FEWEST_STARTS, _MOST_STARTS))
    # With hardly more rows than a covariance has entries, moves would only hunt for chance alignments.
    overfits = data.n_observations / model.k < 1.5 * degeneracy.shape_entries(model)
    found, rounds, idle = run_round(model, data, starts.fresh(n), []), 1, 0
    while model.k > 1 and idle < _patience(found) and rounds < _MOST_ROUNDS:
        leader, parents = found[0], np.array([c.point for c in found[:3] if not c.degenerate])
        if overfits:
            leaders = np.array([c.point for c in found[: n // 4]])
            varied = degeneracy.without_overfit(
                model, data, np.concatenate([leaders, starts.fresh(n // 2 - len(leaders))])
            )
        else:
            varied = starts.moves(parents, 3 * n // 4) if len(parents) else starts.fresh(n // 2)
        found, rounds = (
            run_round(model, data, np.concatenate([starts.fresh(n - len(varied)), varied]), found),
            rounds + 1,
        )
        idle = idle + 1 if found[0].point is leader.point else 0
    return found, rounds * n


def _patience(found: list[Candidate]) -> int:
    """How many rounds without a gain end the search: more where the best is seldom reached."""
    share = 0 if found[0].degenerate else found[0].hits / sum(c.hits for c in found)
    return 1 if share > 0.6 else 2 if share > 0.25 else 4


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


def _on_more_rows(
    model: Model, data: Source, sample: Data, found: list[Candidate], rng: np.random.Generator
) -> list[Candidate]:
    """Carry the optima that could still win to a larger sample, where fewer survive."""

    def contenders(ranked: list[Candidate], most: int) -> list[Candidate]:
        close = [c for c in ranked if not c.degenerate and c.log_likelihood > ranked[0].log_likelihood - _HOPELESS]
        return close[:most] or ranked[:1]

    found = contenders(found, 3 * _FINALISTS)
    larger, points = data.sample(_GROWTH * sample.size, rng), np.array([c.point for c in found])
    again = _candidates(model, larger, climb(model, larger, points, replace(_LONG_RUN, tol=0.1)), points)
    return contenders(_merge([], [replace(c, hits=old.hits) for c, old in zip(again, found, strict=True)]), _FINALISTS)
