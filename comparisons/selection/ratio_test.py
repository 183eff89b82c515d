"""The bootstrap likelihood-ratio test (McLachlan 1987). Between mixtures the ratio is not χ², so it is simulated."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from comparisons.progress import Progress
from em import Array, Data, Fit, Mapper, Model, Problem, Settings, simulate_rows, template

LEVEL = 0.05
FEWEST_REPLICATES = 19
"""With fewer, no p-value reaches the level."""
MOST_REPLICATES = 100_000
_ROUGHLY = Settings(tol=1e-3)  # a simulated ratio is only counted as above the statistic or below it


@dataclass(frozen=True)
class RatioTest:
    """`failed` replicates had no sound fit; they count as at least as large as the statistic, the cautious way."""

    statistic: float
    p_value: float
    replicates: int
    failed: int

    @property
    def rejects(self) -> bool:
        return self.p_value <= LEVEL


def ratio_test(small: Fit, large: Fit, replicates: int, seed: int, mapper: Mapper, progress: Progress) -> RatioTest:
    statistic = 2 * (large.log_likelihood - small.log_likelihood)
    task = partial(_simulated_ratio, small.model, large.model, small.point, small.fitted_problem.in_memory, seed)
    ratios = []
    for ratio in mapper(task, range(replicates)):
        ratios.append(ratio)
        progress(f"Testing K = {small.model.k} against {large.model.k}", len(ratios) / replicates)
    exceeding = sum(not ratio < statistic for ratio in ratios)
    return RatioTest(statistic, (1 + exceeding) / (1 + replicates), replicates, int(np.isnan(ratios).sum()))


def _simulated_ratio(small: Model, large: Model, truth: Array, data: Data, seed: int, index: int) -> float:
    """Both models get the same search as on the real data. NaN if either has no sound fit."""
    rng = np.random.default_rng([seed, small.k, index])
    like = template(small, round(data.n_observations), data, rng)
    rows, _ = simulate_rows(small, truth, like, rng)
    problem = Problem.of_rows(small, rows)
    if problem.data.size < large.k:
        return np.nan
    null = problem.search(rng, _ROUGHLY)
    alternative = replace(problem, model=large).search(rng, _ROUGHLY)
    return 2 * (alternative.sound_level - null.sound_level)
