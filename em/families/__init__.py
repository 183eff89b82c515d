"""The component distributions."""

from em.families.binomial import Binomial
from em.families.categorical.family import Categorical
from em.families.exponential import Exponential
from em.families.gamma import Gamma
from em.families.gaussian.family import Gaussian
from em.families.lognormal import LogNormal
from em.families.multinomial import Multinomial
from em.families.negative_binomial import NegativeBinomial
from em.families.poisson import Poisson
from em.families.student import Student
from em.model.family import Family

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


def is_built_in(family: Family) -> bool:
    """Not a family from outside, even one that has a built-in family's name."""
    return isinstance(family, FAMILIES.get(family.name, ()))
