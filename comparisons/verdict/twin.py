"""The PyMC side of an EM problem."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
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
    of_classes = model.mixing.predictors
    with _as_input_errors():
        family = _twin_family(model.family, data)
        mixture = _Mixture(
            family,
            _observations(model, data),
            model.k,
            counts=data.multiplicities,
            fixed=model.fixed,
            prior=model.prior.settings if model.prior else _settings(problem, family, prior),
            axes={parameter.name: parameter.axes for parameter in model.layout},
            columns=model.family.columns,
            class_centre=of_classes.centre if of_classes else None,
        )
    if mixture.size != model.n_parameters:
        raise InputError(
            f"the {model.family.name} mixture has {model.n_parameters} free parameters and its twin {mixture.size}: "
            "in a twin, every entry of every parameter is free and is each component's own"
        )
    return mixture


def _settings(problem: Problem, twin: bayes.Family, changes: Any) -> Any:
    """The priors of a family that has its own twin are as that states them."""
    family, data = problem.model.family, problem.in_memory
    if isinstance(family, em.Product):
        from_outside = {own.name for factor in family.factors if factor.family.twin for own in factor.parameters}
    else:
        from_outside = {own.name for own in family.parameters if family.twin}
    if not from_outside:
        return problem.prior(changes).settings
    stated = bayes.default_settings(twin, family.observations(data.values), data.multiplicities, problem.model.k)
    built_in = {name: own for name, own in problem.prior().settings.items() if name not in from_outside}
    return em.with_changes(built_in | {name: own for name, own in stated.items() if name in from_outside}, changes)


def _observations(model: em.Model, data: em.Data) -> Array:
    values = model.family.observations(data.values)
    if model.mixing.predictors is None or data.class_terms is None:
        return values
    return np.hstack([values, data.class_terms[: model.mixing.predictors.size].T])


def of_objective(mixture: bayes.Mixture, problem: Problem) -> bayes.Mixture:
    """The twin of what EM climbs. For a MAP, the two log priors are made equal at one point, which favours nothing."""
    if not (model := problem.model).prior:
        return mixture
    return bayes.Penalised.of(mixture, model.unpack(problem.neutral), float(model.log_prior(problem.neutral)))


def on_given_rows(mixture: bayes.Mixture, problem: Problem) -> bayes.Mixture:
    """The twin on the rows as they came, so that a fault in merging them would show."""
    rows = problem.informative_rows
    return mixture.on_rows(_observations(problem.model, rows), rows.multiplicities)


def pymc_model(problem: Problem, prior: Any = None) -> pm.Model:
    """A new, ordinary PyMC model that observes the rows as they came."""
    return on_given_rows(twin(problem, prior), problem).pymc_model


def _twin_family(family: em.Family, data: em.Data) -> bayes.Family:
    if family.twin is not None:
        return family.twin
    if isinstance(family, em.Product):
        twins = [_twin_family(own, data) for own in family.families]
        widths = [own.family.observations(own.values(data.values[:, :1])).shape[1] for own in family.factors]
        return bayes.product_of(twins, widths, [factor.suffix for factor in family.factors])
    if isinstance(family, em.Regression):
        return bayes.regression_of(
            family.name, family.predictors.centre, tied=any(own.shared for own in family.parameters)
        )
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
