"""The ways out of a false stop: EM cannot leave a 0 or a 1, nor part two equal components."""

import numpy as np

from em.data.rows import Data, Source
from em.engine.loop import Run, Settings, climb
from em.inference import boundaries, degeneracy, redundancy
from em.model.mixture import Model
from em.search.ends import SAME_OPTIMUM, race
from em.search.starts import Starts

_SAMPLE_ROWS, _STARTS = 2048, 24  # the least effort of one round of the search
_LEAST_RISE = SAME_OPTIMUM / 100  # ten times what a converged run may have left


def higher_run(
    model: Model, data: Source, sample: Data, run: Run, settings: Settings, rng: np.random.Generator
) -> Run | None:
    """A sound run that ends above a converged one, from a start just beside its end."""
    starts = []
    if (boundary := boundaries.on_boundary(model, data, run.point)).any():
        starts.append(boundaries.moved_inward(model, run.point, boundary))
    if model.k > 1 and redundancy.least_difference(redundancy.held_at(model, sample, run.point)) < redundancy.ALIKE:
        rows = data.sample(_SAMPLE_ROWS, rng)
        starts.append(race(model, rows, Starts(model, rows, rng).moves(run.point[None], _STARTS))[0].point)
    for start in starts:
        attempt = climb(model, data, start, Settings(min(settings.tol, Settings.tol)))
        rises = attempt.objective > run.objective + max(_LEAST_RISE, settings.expected_shortfall)
        if rises and not degeneracy.of_run(model, data, attempt):
            return attempt
    return None
