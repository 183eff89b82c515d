"""The PyMC side of an EM problem."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pymc as pm

import bayes
import em
from em import Array, InputError, Parameters, Problem

_HOW = """give the family `twin = Twin()`, where

class Twin(bayes.Family):
    def priors(self, x):
        return {{{priors}}}

    def component(self, {names}):
        return pm.SomeDistribution.dist({names})"""


def twin(problem: Problem, prior: Any = None) -> bayes.Mixture:
    """It gets the data, K and the fixed values: never an estimate."""
    model, data = problem.model, problem.in_memory
    if not model.n_parameters:
        raise InputError("every parameter is fixed, so there is nothing to check")
    with _as_input_errors():
        mixture = _Mixture(
            _twin_family(model.family),
            model.family.observations(data.values),
            model.k,
            counts=data.multiplicities,
            fixed=model.fixed,
            prior=prior,
            axes={parameter.name: parameter.axes for parameter in model.family.parameters},
            columns=model.family.columns,
        )
    if mixture.size != model.n_parameters:
        raise InputError(
            f"the {model.family.name} mixture has {model.n_parameters} free parameters and its twin {mixture.size}: "
            "in a twin, every entry of every parameter is free and is each component's own"
        )
    return mixture


def on_given_rows(mixture: bayes.Mixture, problem: Problem) -> bayes.Mixture:
    """The twin on the rows as they came, so that a fault in merging them would show."""
    rows = problem.informative_rows
    return mixture.on_rows(problem.model.family.observations(rows.values), rows.multiplicities)


def pymc_model(problem: Problem, prior: Any = None) -> pm.Model:
    """A new, ordinary PyMC model that observes the rows as they came."""
    return on_given_rows(twin(problem, prior), problem).pymc_model


def _twin_family(family: em.Family) -> bayes.Family:
    if family.twin is not None:
        return family.twin
    if em.is_built_in(family):
        return bayes.built_in(family.name, family.options)
    names = [parameter.name for parameter in family.parameters]
    priors = ", ".join(f'"{name}": bayes.Prior(pm.SomePrior, ...)' for name in names)
    how = _HOW.format(priors=priors, names=", ".join(names))
    raise InputError(f"this needs the {family.name} family in PyMC too, and it has no twin; {how}")


@contextmanager
def _as_input_errors() -> Iterator[None]:
    try:
        yield
    except bayes.FamilyError as error:
        raise InputError(str(error)) from error.__cause__


class _Mixture(bayes.Mixture):
    """That a prior rules out an estimate shows only when the estimate is checked."""

    def coordinates(self, parameters: Parameters, margin: float = bayes.TOUCHING) -> Array:
        with _as_input_errors():
            return super().coordinates(parameters, margin)
