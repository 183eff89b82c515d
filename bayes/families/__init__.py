"""The component distributions."""

from bayes.families.base import Family
from bayes.families.binomial import Binomial
from bayes.families.categorical import Categorical
from bayes.families.exponential import Exponential
from bayes.families.gaussian import Gaussian
from bayes.families.poisson import Poisson

FAMILIES: dict[str, type[Family]] = {f.name: f for f in (Binomial, Categorical, Exponential, Gaussian, Poisson)}
