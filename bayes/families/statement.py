"""Reading what a family from outside states, and refusing what cannot be a mixture's component or prior."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.shape_utils import change_dist_size

from bayes.arrays import Axes, Tensor
from bayes.errors import FamilyError, PriorError
from bayes.family import Family
from bayes.internals import new_model, support_axes
from bayes.priors import Prior

_TAKEN = ("weights", "observed", "repeats", "component", "row", "column", "chain", "draw")
"""The names of the mixture's own variables and axes."""
_IMPROPER = (pm.Flat, pm.HalfFlat)


def checked_priors(family: Family, priors: Any) -> dict[str, Prior]:
    method = f"{type(family).__name__}.priors"
    if not (isinstance(priors, Mapping) and priors and all(isinstance(own, Prior) for own in priors.values())):
        example = '{"rate": bayes.Prior(pm.Gamma, alpha=1, beta=1)}'
        raise FamilyError(f"{method} must return a prior for each parameter, such as {example}, not {priors!r}")
    for name, prior in priors.items():
        if name in _TAKEN or not isinstance(name, str):
            raise FamilyError(f"{method} cannot name a parameter {name!r}; the mixture uses {', '.join(_TAKEN)}")
        _check_prior(prior, f"in {method}, the prior of {name!r}")
    return dict(priors)


def _check_prior(prior: Prior, what: str) -> None:
    if prior.distribution in _IMPROPER:
        raise PriorError(f"{what} is improper, which leaves a mixture without a posterior")
    arguments = inspect.signature(prior.distribution.dist).parameters.values()
    keywords = [own.name for own in arguments if own.kind in (own.POSITIONAL_OR_KEYWORD, own.KEYWORD_ONLY)]
    for setting, value in prior.settings.items():
        if prior.keywords.get(setting, setting) not in keywords:  # PyMC passes over some that it does not know
            raise PriorError(
                f"{what} has {setting}, which pm.{prior.title} does not take; it has {', '.join(keywords)}"
            )
        if not np.isfinite(value).all():
            raise PriorError(f"{what} has {setting} = {value}, but settings must be finite")
    try:
        with new_model():
            axes = support_axes(prior.variable("parameter"))
    except (TypeError, ValueError) as error:
        raise PriorError(f"{what} has settings that pm.{prior.title} does not take: {error}") from error
    if axes:
        raise PriorError(f"{what} must be a distribution of single numbers, which pm.{prior.title} is not")


def check_parameters(family: Family, shapes: dict[str, tuple[int, ...]], axes: Axes) -> None:
    """`shapes` are those of the family's priors, and `axes` those of the model that it is the twin of."""
    method = f"{type(family).__name__}.priors"
    if shapes.keys() != axes.keys():
        raise FamilyError(f"{method} has the parameters {', '.join(shapes)}, but the family has {', '.join(axes)}")
    for name, shape in shapes.items():
        if shape != (expected := tuple(map(len, axes[name].values()))):
            raise FamilyError(
                f"{method} gives {name!r} the shape {shape}, but in the family it has the shape {expected}"
            )


def checked_component(family: Family, parameters: dict[str, Tensor], n_columns: int) -> Tensor:
    """The component for parameters that lead with the component axis. A model must be open."""
    method = f"{type(family).__name__}.component"
    try:
        inspect.signature(family.component).bind(**parameters)
    except TypeError as error:
        raise FamilyError(f"{method} must take the parameters {', '.join(parameters)} of the priors: {error}") from None
    expected = "must return a PyMC distribution made with .dist, such as pm.Weibull.dist(shape, scale)"
    try:
        component = family.component(**{name: own[:, None] for name, own in parameters.items()})
    except (TypeError, ValueError, NotImplementedError) as error:
        raise FamilyError(f"{method} {expected}, from PyTensor tensors. It raised: {error}") from error
    axes = support_axes(component)
    if axes is None or pm.modelcontext(None).named_vars:
        raise FamilyError(f"{method} {expected}, and declare no named variable. It returned {component!r}")
    if axes != (0 if n_columns == 1 else 1):
        draw = "a single number" if n_columns == 1 else f"a row of {n_columns} columns"
        raise FamilyError(f"{method} must return a distribution of which one draw is {draw}, as in the data")
    if component.ndim != 2 + axes:
        raise FamilyError(f"{method} must keep the leading axes of its parameters, which hold the components")
    return component


def log_density(family: Family, parameters: dict[str, Tensor], x: Tensor) -> Tensor:
    """(K, rows). Some distributions take their size from their parameters, and must be told the number of rows."""
    component = family.component(**{name: own[:, None] for name, own in parameters.items()})
    first, *_ = parameters.values()
    size = first.shape[0], x.shape[-1 - component.owner.op.ndim_supp]
    try:
        return pm.logp(change_dist_size(component, size), x)
    except (NotImplementedError, RuntimeError) as error:
        raise FamilyError(f"PyMC has no log-density for {type(family).__name__}.component: {error}") from error
