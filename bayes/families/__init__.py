"""The built-in families, and the binding of any family to its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from itertools import accumulate, pairwise
from typing import Any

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
from bayes.families.product import BoundProduct, Factor, Product
from bayes.families.regression import (
    BoundLinearRegression,
    BoundLogisticRegression,
    BoundPoissonRegression,
    LinearRegression,
    LogisticRegression,
    PoissonRegression,
)
from bayes.families.student import BoundStudent, Student
from bayes.family import Family
from bayes.priors import Settings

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
_GENERALISED: dict[str, Any] = {"binomial": LogisticRegression, "poisson": PoissonRegression}
_FASTER: dict[type[Family], type[BoundFamily]] = {
    Binomial: BoundBinomial,
    Categorical: BoundCategorical,
    Exponential: BoundExponential,
    Gaussian: BoundGaussian,
    LinearRegression: BoundLinearRegression,
    LogisticRegression: BoundLogisticRegression,
    Multinomial: BoundMultinomial,
    NegativeBinomial: BoundNegativeBinomial,
    Poisson: BoundPoisson,
    PoissonRegression: BoundPoissonRegression,
    Product: BoundProduct,
    Student: BoundStudent,
}
"""By exact type: a subclass may state another model, which these would not follow."""


def built_in(name: str, options: Mapping[str, Any]) -> Family:
    """The family of this name, with those of the options that bear on its distribution."""
    family = FAMILIES[name]
    return family(**{option.name: options[option.name] for option in fields(family) if option.name in options})


def regression_of(name: str, centre: Sequence[float], *, tied: bool) -> Family:
    """Of a response of the family with this name."""
    return LinearRegression(centre, tied) if name == "gaussian" else _GENERALISED[name](centre)


def product_of(families: Sequence[Family], widths: Sequence[int], suffixes: Sequence[str]) -> Family:
    """Each family takes so many of the fields, in turn."""
    places = [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]
    return Product(list(map(Factor, families, map(_kind, families), places, suffixes)))


def default_settings(family: Family, values: Array, counts: Array, k: int) -> dict[str, Named]:
    """Those of the priors as the family states them, by parameter."""
    return {name: prior.settings for name, prior in bind(family, values, counts, k, {}, {}).priors.items()}


def bind(family: Family, values: Array, counts: Array, k: int, fixed: Named, settings: Settings) -> BoundFamily:
    """`settings` replace those of the priors as the family states them."""
    bound = _kind(family)(family, values, counts, k, fixed=fixed)
    stated = bound.default_priors().items()
    return replace(bound, priors={name: prior.repeated(k).changed(settings.get(name, {})) for name, prior in stated})


def _kind(family: Family) -> type[BoundFamily]:
    if not isinstance(family, Family):
        raise FamilyError(f"a twin must be an instance of a subclass of bayes.Family, not {family!r}")
    return _FASTER.get(type(family), General)
