"""The component distributions."""

from em.families.binomial import Binomial
from em.families.categorical.family import Categorical
from em.families.exponential import Exponential
from em.families.gaussian.family import Gaussian
from em.families.poisson import Poisson
from em.model.family import Family

FAMILIES: dict[str, type[Family]] = {f.name: f for f in (Gaussian, Binomial, Poisson, Exponential, Categorical)}


def is_built_in(family: Family) -> bool:
    """Not a family from outside, even one that has a built-in family's name."""
    return isinstance(family, FAMILIES.get(family.name, ()))
