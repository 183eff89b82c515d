"""What audits know of particular families. A further family needs a file here, and a line in the table."""

from comparisons.audits.families.exponential import ExponentialPitfalls
from comparisons.audits.families.gaussian.pitfalls import GaussianPitfalls
from comparisons.audits.families.pitfalls import Pitfalls
from comparisons.audits.families.poisson import PoissonPitfalls
from comparisons.audits.families.product import ProductPitfalls
from comparisons.audits.families.regression import RegressionPitfalls
from em import Exponential, Family, Gaussian, Poisson, Product, Regression

_PITFALLS: dict[type[Family], Pitfalls] = {
    Exponential: ExponentialPitfalls(),
    Gaussian: GaussianPitfalls(),
    Poisson: PoissonPitfalls(),
    Product: ProductPitfalls(),
    Regression: RegressionPitfalls(),
}


def pitfalls_of(family: Family) -> Pitfalls:
    return _PITFALLS.get(Regression if isinstance(family, Regression) else type(family), Pitfalls())
