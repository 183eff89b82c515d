"""The posterior predictive check: does data simulated from the posterior look like the data?"""

from dataclasses import dataclass

import numpy as np

from comparisons.verdict.estimates import Posterior
from comparisons.verdict.tolerances import TAILS
from em.phrases import some_of
from em.problem import Problem
from em.result import Finding
from em.simulation import simulate_rows, template

REPLICATES = 400
_MOST_ROWS = 5000


@dataclass(frozen=True)
class Predictive:
    """A statistic of the data, its central 95% range in simulated data, and the two-sided tail probability."""

    label: str
    observed: float
    lower: float
    upper: float
    p_value: float


def predictive_check(problem: Problem, posterior: Posterior, rng: np.random.Generator) -> list[Predictive]:
    """Large data is checked on a random 5,000 of its observations."""
    model, data = problem.model, problem.in_memory
    like = template(model.family, min(round(data.n_observations), _MOST_ROWS), data, rng)
    draws = rng.choice(posterior.points.reshape(-1, *model.held.shape), REPLICATES)
    simulated = [
        model.family.summaries(simulate_rows(model.family, model.unpack(d), like, rng)[0].values) for d in draws
    ]
    found = []
    for label, observed in model.family.summaries(like).items():
        values = np.array([summaries[label] for summaries in simulated])
        if len(values := values[np.isfinite(values)]) and np.isfinite(observed):
            tail = min(np.mean(values <= observed), np.mean(values >= observed))
            lower, upper = np.quantile(values, TAILS).tolist()
            found.append(Predictive(label, float(observed), lower, upper, min(1.0, 2 * float(tail))))
    return found


def misfit(found: list[Predictive]) -> list[Finding]:
    """Only a statistic beyond every simulated value is named, since several are looked at."""
    if not (labels := [statistic.label for statistic in found if statistic.p_value == 0]):
        return []
    text = f"None of {REPLICATES} data sets simulated from the posterior matches the data's {some_of(labels)}."
    return [Finding("misfit", f"{text} That is a fault of the model, not of EM: try another K or family.")]
