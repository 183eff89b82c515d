"""The bootstrap likelihood-ratio test (McLachlan 1987). Between mixtures the ratio is not χ², so it is simulated."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from comparisons.progress import Progress
from em import Array, Data, Fit, Mapper, Model, Problem, Settings, simulate_rows, template


@dataclass(frozen=True)
class RatioTest:
    """`failed` replicates had no sound fit; they count as at least as large as the statistic, the cautious way."""

    statistic: float
    p_value: float
    replicates: int
    failed: int


def ratio_test(small: Fit, large: Fit, replicates: int, seed: int, mapper: Mapper, progress: Progress) -> RatioTest:
    statistic, ratios = 2 * (large.log_likelihood - small.log_likelihood), []
    task = partial(_ratio, small.model, large.model, small.point, small.fitted_problem.in_memory, seed)
    for ratio in mapper(task, range(replicates)):
        ratios.append(ratio)
        progress(f"Testing K = {small.model.k} against {large.model.k}", len(ratios) / replicates)
    exceeding = sum(not ratio < statistic for ratio in ratios)
    return RatioTest(statistic, (1 + exceeding) / (1 + replicates), replicates, int(np.isnan(ratios).sum()))


def _ratio(small: Model, large: Model, truth: Array, data: Data, seed: int, index: int) -> float:
    """Both models get the same search as on the real data."""
    rng = np.random.default_rng([seed, small.k, index])
    like = template(small.family, round(data.n_observations), data, rng)
    rows = simulate_rows(small.family, small.unpack(truth), like, rng)[0]
    null = Problem.of_rows(small, rows)
    if null.data.size < large.k:
        return np.nan
    null_level = null.search(rng, Settings(1e-3)).sound_level
    return 2 * (replace(null, model=large).search(rng, Settings(1e-3)).sound_level - null_level)
