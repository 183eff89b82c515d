"""A brief search, mostly from the fits of neighbouring models. It gives a lower bound on the maximum."""

from collections.abc import Sequence

import numpy as np

from em.arrays import Array
from em.data.rows import Source
from em.engine.loop import Run, Settings, climb
from em.engine.step import objective
from em.inference import degeneracy
from em.model.mixture import Model
from em.search.ends import race
from em.search.stages import first_sample
from em.search.starts import Starts

_FRESH, _MOVES = 4, 6
_ON_THE_SAMPLE = Settings(tol=10, max_iter=20)
_ON_ALL_ROWS = Settings(tol=10, max_iter=15)
_FINALISTS = 2  # the second runs only if the first degenerates


def brief_search(
    model: Model, data: Source, rng: np.random.Generator, neighbours: Sequence[tuple[Model, Array]]
) -> Run | None:
    """None if no run stays sound. The neighbours read the rows as the model does, and have K or K - 1 components."""
    starts = Starts(model, first_sample(model, data, rng), rng)
    alike = [(other, point) for other, point in neighbours if other.k == model.k]
    points = [starts.fresh(_FRESH), starts.borrowed(alike)]
    points += [starts.moves(model.with_empty(point)[None], _MOVES) for other, point in neighbours if other.k < model.k]
    ends = race(model, starts.data, np.concatenate(points), settings=_ON_THE_SAMPLE)
    finalists = [end.point for end in ends if not end.degenerate]
    finalists += [point for other, point in alike if other.family.is_special_case_of(model.family)]
    if not finalists:
        return None
    for place in np.argsort(-objective(model, data, np.array(finalists)))[:_FINALISTS]:
        run = climb(model, data, finalists[place], _ON_ALL_ROWS)
        if not degeneracy.of_run(model, data, run):
            return run
    return None
