"""How programs for mixed columns go wrong."""

from typing import cast

from comparisons.audits.families.gaussian.pitfalls import GaussianPitfalls
from comparisons.audits.families.pitfalls import Pitfalls
from comparisons.audits.fault import Bias, Fault
from em import Gaussian, Product


class ProductPitfalls(Pitfalls):
    def fault_behind(self, bias: Bias) -> Fault | None:
        """That of a Gaussian factor, if the bias is in one."""
        factors = cast(Product, bias.problem.model.family).factors
        if any(isinstance(own.family, Gaussian) and bias.parameter.name in own.own_names for own in factors):
            return GaussianPitfalls().fault_behind(bias)
        return None
