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
    """It gets the data, K, the fixed values and the prior's settings: never an estimate."""
    model, data = problem.model, problem.in_memory
    if not model.n_parameters:
        raise InputError("every parameter is fixed, so there is nothing to check")
    family, values = _twin_family(model.family), model.family.observations(data.values)
    with _as_input_errors():
        if model.prior:
            settings = model.prior.settings
        elif model.family.twin is None:
            settings = problem.prior(prior).settings
        else:
            settings = em.with_changes(bayes.default_settings(family, values, data.multiplicities, model.k), prior)
        mixture = _Mixture(
            family,
            values,
            model.k,
            counts=data.multiplicities,
            fixed=model.fixed,
            prior=settings,
            axes={parameter.name: parameter.axes for parameter in model.family.parameters},
            columns=model.family.columns,
        )
    if mixture.size != model.n_parameters:
        raise InputError(
            f"the {model.family.name} mixture has {model.n_parameters} free parameters and its twin {mixture.size}: "
            "in a twin, every entry of every parameter is free and is each component's own"
        )
    return mixture


def of_objective(mixture: bayes.Mixture, problem: Problem) -> bayes.Mixture:
    """The twin of what EM climbs. For a MAP, the two log priors are made equal at one point, which favours nothing."""
    model, neutral = problem.model, problem.neutral
    return (
        bayes.Penalised.of(mixture, model.unpack(neutral), float(model.log_prior(neutral))) if model.prior else mixture
    )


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
        letters = {"covariance": family.parts.letters} if isinstance(family, em.Gaussian) else {}
        return bayes.built_in(family.name, family.options | letters)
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
