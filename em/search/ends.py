"""Where runs of EM ended: the distinct points, ranked, with how many runs reached each."""

import math
from dataclasses import dataclass, replace

import numpy as np

from em.arrays import Array
from em.data.rows import Source
from em.engine.loop import Run, Settings, climb_all, plain_steps
from em.inference import degeneracy
from em.inference.degeneracy import Degeneracy
from em.model.mixture import Model

SAME_OPTIMUM = 1e-3  # objectives this close are taken for one optimum
LONG_RUN = Settings(tol=SAME_OPTIMUM, max_iter=150)  # a run that needs more is crawling along a plateau
_SHORT_RUN = plain_steps(8)  # enough to tell a promising start from a poor one
_LEADING_SHARE = 3  # one in so many short runs goes on for being ahead
_OUTSIDER_SHARE = 4  # and one in so many of the others, since a slow starter's optimum may be the best


@dataclass(frozen=True)
class RunEnd:
    """A distinct point where runs ended, the start that first led there, and how many runs reached it."""

    objective: float
    point: Array
    start: Array
    degenerate: Degeneracy | None
    converged: bool
    hits: int = 1

    @classmethod
    def of(cls, model: Model, data: Source, run: Run) -> "RunEnd":
        objective = float(np.nan_to_num(run.objective, nan=-np.inf))
        return cls(objective, run.point, run.path[0], degeneracy.of_run(model, data, run), run.converged)

    def is_same_as(self, other: "RunEnd") -> bool:
        same_kind = bool(self.degenerate) == bool(other.degenerate)
        return same_kind and abs(self.objective - other.objective) < SAME_OPTIMUM


def rank(end: RunEnd) -> tuple[bool, float]:
    """Sound ones come first, and each kind from the highest down."""
    return bool(end.degenerate), -end.objective


def merged(known: list[RunEnd], found: list[RunEnd]) -> list[RunEnd]:
    """Ranked. A point that is known already only gains the hits."""
    ends = list(known)
    for new in sorted(found, key=rank):
        for i, old in enumerate(ends):
            if old.is_same_as(new):
                ends[i] = replace(old, hits=old.hits + new.hits)
                break
        else:
            ends.append(new)
    return sorted(ends, key=rank)


def distinct(found: list[RunEnd]) -> list[RunEnd]:
    return merged([], found)


def ends_from(model: Model, data: Source, starts: Array, settings: Settings) -> list[RunEnd]:
    """One for each start."""
    runs = climb_all(model, data, starts, settings)
    reasons = degeneracy.of_each(model, data, runs.points, runs.collapsed)
    objectives = np.nan_to_num(runs.objective, nan=-np.inf).tolist()
    return [RunEnd(objectives[s], runs.points[s], starts[s], reasons[s], runs.converged[s]) for s in range(len(starts))]


def continued(model: Model, data: Source, ends: list[RunEnd], settings: Settings) -> list[RunEnd]:
    """Run on from each. It keeps its start and its hits."""
    again = ends_from(model, data, np.array([old.point for old in ends]), settings)
    return distinct([replace(new, start=old.start, hits=old.hits) for new, old in zip(again, ends, strict=True)])


def race(model: Model, data: Source, starts: Array, favoured: int = 0, settings: Settings = LONG_RUN) -> list[RunEnd]:
    """Short runs from all the starts. The leaders go on, with some outsiders and the first `favoured` ones."""
    short = climb_all(model, data, starts, _SHORT_RUN)
    reasons = degeneracy.of_each(model, data, short.points, short.collapsed, still_climbing=True)
    degenerate = np.array([bool(reason) for reason in reasons])
    order = np.lexsort((-np.nan_to_num(short.objective, nan=-np.inf), degenerate))
    n_leaders = math.ceil(len(order) / _LEADING_SHARE)
    kept = np.union1d(np.arange(favoured), np.concatenate([order[:n_leaders], order[n_leaders::_OUTSIDER_SHARE]]))
    ends = ends_from(model, data, short.points[kept], settings)
    return distinct([replace(end, start=start) for end, start in zip(ends, starts[kept], strict=True)])
