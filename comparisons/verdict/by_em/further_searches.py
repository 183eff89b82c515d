"""Further searches by EM, for a fit that had none of its own or that is likely to be one of many maxima."""

from collections.abc import Iterator

import numpy as np

from comparisons.verdict.tolerances import SAME_OPTIMUM
from em import Fit, Parameters

CROWD = 8.0  # chance maxima lie within a few units of each other, so one this near the top hints at more
_IDLE_SEARCHES = 6  # a maximum that half of all searches find escapes this many once in 64
_FEWEST_SEARCHES, _MOST_SEARCHES = 4, 24  # the limits on what `_WORK` allows
_WORK = 3e6  # searches × rows × entries of a point, so that large data gets fewer searches


def further_searches(fit: Fit, level: float, rng: np.random.Generator) -> Iterator[Parameters]:
    """The best optimum of each. They go on for as long as they turn up new maxima near `level`."""
    problem = fit.fitted_problem
    most = int(np.clip(_WORK / (problem.data.size * fit.point.size), _FEWEST_SEARCHES, _MOST_SEARCHES))
    if not fit.model.has_own_m_step:
        most = min(most, _IDLE_SEARCHES)  # each takes seconds
    has_outliers = problem.has_outliers(fit.point)  # each way to share them out is a maximum
    known = [fit.objective_of(optimum) for optimum in fit.optima if not optimum.degenerate]
    idle = 0
    for _ in range(most):
        crowded = sum(other > level - CROWD for other in known) > 1
        if idle == _IDLE_SEARCHES or (known and not crowded and not has_outliers):
            return
        search = problem.search(rng)
        yield fit.model.unpack(search.point)
        near = [found for found in search.sound_levels if found > level - CROWD]
        new = [found for found in near if not any(abs(found - other) < SAME_OPTIMUM for other in known)]
        known = [*known, *new] or [level]
        idle = 0 if new else idle + 1
