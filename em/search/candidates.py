"""Where runs of EM ended: the distinct points, ranked, with how many runs reached each."""

from dataclasses import dataclass, replace

import numpy as np

from em.arrays import Array
from em.data.rows import Source
from em.engine.loop import Climb, Settings, climb
from em.inference import degeneracy
from em.inference.degeneracy import Degeneracy
from em.model.mixture import Model

SAME_OPTIMUM = 1e-3  # log-likelihoods this close are taken for one optimum
LONG_RUN = Settings(tol=1e-3, max_iter=150)
_SHORT_RUN = Settings(tol=0, max_iter=8, accelerate=False)


@dataclass(frozen=True)
class Candidate:
    """A distinct end point of the search, the start that first led there, and how many runs reached it."""

    log_likelihood: float
    point: Array
    start: Array
    degenerate: Degeneracy | None
    converged: bool
    hits: int = 1


def rank(candidate: Candidate) -> tuple[bool, float]:
    """Sound ones come first, and each kind from the highest down."""
    return bool(candidate.degenerate), -candidate.log_likelihood


def merged(known: list[Candidate], found: list[Candidate]) -> list[Candidate]:
    distinct = list(known)
    for new in sorted(found, key=rank):
        for i, old in enumerate(distinct):
            if abs(old.log_likelihood - new.log_likelihood) < SAME_OPTIMUM and rank(old)[0] == rank(new)[0]:
                distinct[i] = replace(old, hits=old.hits + new.hits)
                break
        else:
            distinct.append(new)
    return sorted(distinct, key=rank)


def ends(model: Model, data: Source, runs: Climb, starts: Array) -> list[Candidate]:
    """One candidate for each run."""
    reasons = degeneracy.reasons(model, data, runs.points, runs.collapsed)
    levels = np.nan_to_num(runs.log_likelihood, nan=-np.inf).tolist()
    return [Candidate(*parts) for parts in zip(levels, runs.points, starts, reasons, runs.converged, strict=True)]


def continued(model: Model, data: Source, found: list[Candidate], settings: Settings) -> list[Candidate]:
    """The candidates, run on from where they are. Each keeps its start and its hits."""
    runs = climb(model, data, np.array([old.point for old in found]), settings)
    again = ends(model, data, runs, np.array([old.start for old in found]))
    return merged([], [replace(new, hits=old.hits) for new, old in zip(again, found, strict=True)])


def race(
    model: Model, data: Source, starts: Array, favoured: int = 0, settings: Settings = LONG_RUN
) -> list[Candidate]:
    """Short runs from all the starts; the best third go on, with a few slow starters, whose optimum may be the best.

    The first `favoured` starts go on in any case.
    """
    short = climb(model, data, starts, _SHORT_RUN)
    reasons = degeneracy.reasons(model, data, short.points, short.collapsed, maxima=False)
    degenerate = np.array(list(map(bool, reasons)))
    order = np.lexsort((-np.nan_to_num(short.log_likelihood, nan=-np.inf), degenerate))
    third = -(-len(order) // 3)
    kept = np.union1d(np.arange(favoured), np.concatenate([order[:third], order[third::4]]))
    return merged([], ends(model, data, climb(model, data, short.points[kept], settings), starts[kept]))
