"""The built-in families, and the binding of any family to its rows."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from bayes.arrays import Array, Named
from bayes.errors import FamilyError
from bayes.families.amounts import Gamma, LogNormal
from bayes.families.binomial import Binomial, BoundBinomial
from bayes.families.bound import BoundFamily
from bayes.families.categorical import BoundCategorical, Categorical
from bayes.families.exponential import BoundExponential, Exponential
from bayes.families.gaussian.bound import BoundGaussian
from bayes.families.gaussian.family import Gaussian
from bayes.families.general import General
from bayes.families.multinomial import BoundMultinomial, Multinomial
from bayes.families.negative_binomial import BoundNegativeBinomial, NegativeBinomial
from bayes.families.poisson import BoundPoisson, Poisson
from bayes.families.student import BoundStudent, Student
from bayes.family import Family
from bayes.priors import Dirichlet, Settings

FAMILIES: dict[str, Any] = {
    "binomial": Binomial,
    "categorical": Categorical,
    "exponential": Exponential,
    "gamma": Gamma,
    "gaussian": Gaussian,
    "lognormal": LogNormal,
    "multinomial": Multinomial,
    "negative-binomial": NegativeBinomial,
    "poisson": Poisson,
    "student": Student,
}
_FASTER: dict[type[Family], type[BoundFamily]] = {
    Binomial: BoundBinomial,
    Categorical: BoundCategorical,
    Exponential: BoundExponential,
    Gaussian: BoundGaussian,
    Multinomial: BoundMultinomial,
    NegativeBinomial: BoundNegativeBinomial,
    Poisson: BoundPoisson,
    Student: BoundStudent,
}
"""By exact type: a subclass may state another model, which these would not follow."""


def built_in(name: str, options: Mapping[str, Any]) -> Family:
    """The family of this name, with those of the options that bear on its distribution."""
    family = FAMILIES[name]
    return family(**{option.name: options[option.name] for option in fields(family) if option.name in options})


def default_settings(family: Family, values: Array, counts: Array, k: int) -> dict[str, Named]:
    """Those of the priors as the family states them, by parameter."""
    return {name: prior.settings for name, prior in bind(family, values, counts, k, {}, {}).priors.items()}


def bind(family: Family, values: Array, counts: Array, k: int, fixed: Named, settings: Settings) -> BoundFamily:
    """`settings` replace those of the priors as the family states them."""
    if not isinstance(family, Family):
        raise FamilyError(f"a twin must be an instance of a subclass of bayes.Family, not {family!r}")
    bound = _FASTER.get(type(family), General)(family, values, counts, k, fixed=fixed)
    priors = {name: prior.repeated(k) for name, prior in ({"weights": Dirichlet()} | bound.default_priors()).items()}
    for name, given in settings.items():
        stated = priors[name].settings
        priors[name] = priors[name].with_settings({own: np.full(stated[own].shape, given[own], float) for own in given})
    return replace(bound, priors=priors)
