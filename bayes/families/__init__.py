"""The built-in families, and the binding of any family to its rows."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from bayes.arrays import Array, Named
from bayes.errors import FamilyError
from bayes.families.binomial import Binomial, BoundBinomial
from bayes.families.bound import BoundFamily
from bayes.families.categorical import BoundCategorical, Categorical
from bayes.families.exponential import BoundExponential, Exponential
from bayes.families.gaussian.bound import BoundGaussian
from bayes.families.gaussian.family import Gaussian
from bayes.families.general import General
from bayes.families.poisson import BoundPoisson, Poisson
from bayes.family import Family
from bayes.priors import Dirichlet, with_changes

FAMILIES: dict[str, Any] = {
    "binomial": Binomial,
    "categorical": Categorical,
    "exponential": Exponential,
    "gaussian": Gaussian,
    "poisson": Poisson,
}
_FASTER: dict[type[Family], type[BoundFamily]] = {
    Binomial: BoundBinomial,
    Categorical: BoundCategorical,
    Exponential: BoundExponential,
    Gaussian: BoundGaussian,
    Poisson: BoundPoisson,
}
"""By exact type: a subclass may state another model, which these would not follow."""


def built_in(name: str, options: Mapping[str, Any]) -> Family:
    """The family of this name, with those of the options that bear on its distribution."""
    family = FAMILIES[name]
    return family(**{option.name: options[option.name] for option in fields(family) if option.name in options})


def bind(family: Family, values: Array, counts: Array, k: int, fixed: Named, changes: Any) -> BoundFamily:
    """`changes` are the user's to the default priors."""
    if not isinstance(family, Family):
        raise FamilyError(f"a twin must be an instance of a subclass of bayes.Family, not {family!r}")
    bound = _FASTER.get(type(family), General)(family, values, counts, k, fixed=fixed)
    defaults = {"weights": Dirichlet(concentration=1)} | bound.default_priors()
    return replace(bound, priors=with_changes({name: prior.repeated(k) for name, prior in defaults.items()}, changes))
