"""The posterior predictive check of a user's model."""

import numpy as np

import bayes
from comparisons.audits.predictive import REPLICATES, Predictive, against_replicates
from comparisons.user_models.report import ModelPosterior
from em import Parameters, column_summaries

_MOST_COLUMNS = 20  # of one observed variable; an array with more has no columns to speak of


def predictive_check(model: bayes.UserModel, posterior: ModelPosterior, rng: np.random.Generator) -> list[Predictive]:
    """None can be made where a potential holds data, or an observed distribution cannot be drawn from."""
    if model.graphs.data_potentials or model.graphs.counts:
        return []
    chains, length = posterior.sampled.chains.vectors.shape[:2]
    places = zip(rng.integers(chains, size=REPLICATES), rng.integers(length, size=REPLICATES), strict=True)
    draws = [{name: posterior.draws[name][chain, draw, ...] for name in model.variables} for chain, draw in places]
    try:
        simulate = bayes.simulator(model)
        replicates = [_summaries(model, simulate(values, rng)) for values in draws]
    except (NotImplementedError, ValueError):  # NumPy refuses some parameters that a density takes
        return []
    return against_replicates(_summaries(model, model.observed), replicates)


@np.errstate(all="ignore")
def _summaries(model: bayes.UserModel, data: Parameters) -> dict[str, float]:
    found: dict[str, float] = {}
    for name, values in data.items():
        columns = values.reshape(model.n_rows[name], -1).T.astype(float)
        if len(columns) == 1:
            found |= column_summaries([name], columns)
        elif len(columns) <= _MOST_COLUMNS:
            found |= column_summaries([f"{name}[:, {j}]" for j in range(len(columns))], columns)
    return found
