"""The component distributions."""

from em.data.predictors import Predictors
from em.errors import InputError
from em.families.binomial import Binomial
from em.families.categorical.family import Categorical
from em.families.exponential import Exponential
from em.families.gamma import Gamma
from em.families.gaussian.family import Gaussian
from em.families.lognormal import LogNormal
from em.families.multinomial import Multinomial
from em.families.negative_binomial import NegativeBinomial
from em.families.poisson import Poisson
from em.families.regression.family import Regression
from em.families.regression.linear import LinearRegression
from em.families.regression.logistic import LogisticRegression
from em.families.regression.poisson import PoissonRegression
from em.families.student import Student
from em.model.family import Family
from em.model.product import Product
from em.phrases import option

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        Gaussian,
        Binomial,
        Poisson,
        Exponential,
        Categorical,
        Multinomial,
        Student,
        NegativeBinomial,
        Gamma,
        LogNormal,
    )
}
_REGRESSIONS: dict[type[Family], type[Regression]] = {
    Gaussian: LinearRegression,
    Poisson: PoissonRegression,
    Binomial: LogisticRegression,
}


def is_built_in(family: Family) -> bool:
    """Not a family from outside, even one that has a built-in family's name."""
    if isinstance(family, Product):
        return all(map(is_built_in, family.families))
    return isinstance(family, (Regression, FAMILIES.get(family.name, Regression)))


def regression_of(response: Family, predictors: Predictors, offset: str | None) -> Regression:
    """The family whose mean depends on these predictors."""
    if isinstance(response, Regression):
        response = response.response
    if (kind := _REGRESSIONS.get(type(response))) is None:
        raise InputError(
            f"{option('predictors')} and {option('offset')} need the gaussian, poisson or binomial family, not "
            f"{response.name}; {option('class_predictors')} go with any"
        )
    return kind(response, predictors, offset, columns=response.columns)
