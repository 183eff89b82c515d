"""The PyMC model of an EM problem."""

from typing import Any

import bayes
from em.errors import InputError
from em.problem import Problem, informative


def twin(problem: Problem, prior: Any = None) -> "bayes.Mixture":
    """It gets the data, K and the fixed values: never an estimate."""
    model, data = problem.model, problem.in_memory
    if not model.n_parameters:
        raise InputError("every parameter is fixed, so there is nothing to check")
    values, family = model.family.observations(data.values), model.family
    try:
        return bayes.Mixture(
            family.name, values, model.k, counts=data.multiplicities, fixed=model.fixed, prior=prior, **family.options
        )
    except bayes.PriorError as error:
        raise InputError(str(error)) from None


def on_given_rows(mixture: "bayes.Twin", problem: Problem) -> "bayes.Twin":
    """The twin on the rows as they came, so that a fault in merging them would show."""
    rows = informative(problem.model.family, problem.given_rows)
    return mixture.on_rows(problem.model.family.observations(rows.values), rows.multiplicities)
