"""Further searches by EM, for a fit that had none of its own or that is likely to be one of many maxima."""

from collections.abc import Iterator

import numpy as np

from comparisons.verdict.tolerances import SAME_OPTIMUM
from em import Array, Fit

_CROWD = 8.0  # chance maxima lie within a few units of each other, so one this near the top hints at more
_IDLE_SEARCHES = 6
_FEWEST_SEARCHES, _MOST_SEARCHES = 4, 24
_WORK = 3e6  # searches × rows × entries of a point


def challengers(fit: Fit, level: float, rng: np.random.Generator) -> Iterator[Array]:
    """The best point of each search. They go on for as long as they turn up new maxima near `level`."""
    problem = fit.fitted_problem
    seen = [optimum.log_likelihood for optimum in fit.optima if not optimum.degenerate]
    searches, idle = int(np.clip(_WORK / (problem.data.size * fit.point.size), _FEWEST_SEARCHES, _MOST_SEARCHES)), 0
    outlying = problem.has_outliers(fit.point)  # each way to share them out is a maximum
    for _ in range(searches):
        crowded = sum(other > level - _CROWD for other in seen) > 1
        if idle == _IDLE_SEARCHES or (seen and not crowded and not outlying):
            return
        found = problem.search(rng)
        yield found.point
        near = [other for other in found.sound_levels if other > level - _CROWD]
        new = [value for value in near if not any(abs(value - other) < SAME_OPTIMUM for other in seen)]
        seen, idle = [*seen, *new] or [level], 0 if new else idle + 1
