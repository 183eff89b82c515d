"""The posterior predictive check: does data simulated from the posterior look like the data?"""

from dataclasses import dataclass

import numpy as np

from comparisons.verdict.posterior.estimates import Posterior
from comparisons.verdict.tolerances import TAILS
from em import Array, Cause, Data, Finding, Problem, simulate_rows
from em.phrases import some_of

REPLICATES = 400
_MOST_ROWS = 5000  # which keeps the simulations to seconds
_FALSE_ALARMS = 0.002  # the chance that any statistic of a true model is called a misfit
_TAIL_VALUES = 20  # the outer 5% of the replicates show how fast a tail falls


@dataclass(frozen=True)
class Predictive:
    """A statistic of the data, its central 95% range in simulated data, and the two-sided tail probability."""

    label: str
    observed: float
    lower: float
    upper: float
    p_value: float
    misfit: bool = False
    """Whether it lies further out than chance would put any of the statistics."""


def predictive_check(problem: Problem, posterior: Posterior, rng: np.random.Generator) -> list[Predictive]:
    """Large data is checked on a random 5,000 of its observations. Weighted rows are no sample of the model."""
    model, family = problem.model, problem.model.family
    if problem.usage.design_effect:
        return []
    rows = _subsample(problem.in_memory, rng)
    draws = rng.choice(posterior.points.reshape(-1, *model.held.shape), REPLICATES)
    replicates = [family.summaries(simulate_rows(model, draw, rows, rng)[0].values) for draw in draws]
    return against_replicates(family.summaries(rows.values), replicates)


def against_replicates(statistics: dict[str, float], replicates: list[dict[str, float]]) -> list[Predictive]:
    found = []
    for label, observed in statistics.items():
        simulated = np.array([summaries[label] for summaries in replicates], float)
        simulated = simulated[np.isfinite(simulated)]
        if len(simulated) and np.isfinite(observed):
            found.append(_compared(label, float(observed), simulated, len(statistics)))
    return found


def _subsample(data: Data, rng: np.random.Generator) -> Data:
    """Observations drawn without replacement: a resample would repeat rows more often than any model does."""
    total = round(data.n_observations)
    observations = np.sort(rng.choice(total, min(total, _MOST_ROWS), replace=False))
    return data.take(np.searchsorted(data.multiplicities.cumsum(), observations, side="right"))


def _compared(label: str, observed: float, simulated: Array, n_statistics: int) -> Predictive:
    tail = min(np.mean(simulated <= observed), np.mean(simulated >= observed))
    lower, upper = np.quantile(simulated, TAILS).tolist()
    chance = _FALSE_ALARMS / (2 * n_statistics)
    outside = observed > _upper_limit(simulated, chance) or -observed > _upper_limit(-simulated, chance)
    return Predictive(label, observed, lower, upper, min(1.0, 2 * float(tail)), outside)


def _upper_limit(simulated: Array, chance: float) -> float:
    """What a further value exceeds with this chance, if the tail beyond the greatest one goes on exponentially."""
    tail = np.sort(simulated)[-_TAIL_VALUES:]
    scale = np.mean(tail - tail[0])
    return float(tail[-1] + scale * np.log(1 / (len(simulated) * chance)))


def misfit(found: list[Predictive]) -> list[Finding]:
    if not (labels := [statistic.label for statistic in found if statistic.misfit]):
        return []
    text = f"None of {REPLICATES} data sets simulated from the posterior comes near the data's {some_of(labels)}."
    return [Finding(Cause.MISFIT, f"{text} That is a fault of the model, not of EM: try another K or family.")]
