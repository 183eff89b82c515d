"""Measurements with outliers: a Gaussian whose covariance each row divides by a draw of χ²(df) / df.

In D observed cells at the squared distance q, log f = log Γ((df + D) / 2) - log Γ(df / 2) - (D log(π df) + log|Σ|) / 2
- (df + D) log(1 + q / df) / 2. The means and Σ take an EM step on the rows' expected draws (Peel and McLachlan 2000).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Block, Data
from em.families.gaussian import kernels
from em.families.gaussian.family import Gaussian
from em.families.log_gammas import log_rising_ratio
from em.model import priors
from em.model.parameters import Parameter, Shape
from em.names import FamilyName

_USUAL_DF = 10.0


@dataclass(frozen=True)
class Student(Gaussian):
    """Parameters: `means` (K, D), `df` (K), and the scatter matrices as `covariances` (K, D, D).

    A component's covariance is df / (df - 2) times its scatter matrix.
    """

    name = FamilyName.STUDENT
    has_heavy_tails = True
    without_formula = ("df",)
    spread_words = "scatter", "scatter"

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return *self._location_and_covariance, Shape("df", limit="normal")

    def _distances(self, parameters: Parameters, block: Block) -> tuple[Array, Array, Array]:
        """Each row's squared distance; and each run's Gaussian log-density at the mean, and number of cells."""
        (logs, blanks), lead = self._filled_in(parameters, block), parameters["means"].shape[:-1]
        at_mean = kernels.factors(*self._flat(parameters))[1][:, None]
        squares, peaks = (2 * (at_mean - logs)).reshape(*lead, -1), (at_mean - blanks.log_peaks).reshape(*lead, -1)
        return squares, peaks, np.isfinite(block.values[:, block.edges[:-1]]).sum(0)

    @np.errstate(all="ignore")
    def block_log_density(self, parameters: Parameters, block: Block) -> Array:
        df, (squares, peaks, cells) = parameters["df"][..., None], self._distances(parameters, block)
        found = np.log1p(squares / df, order="C")
        found *= block.by_row(-(df + cells) / 2)
        found += block.by_row(peaks + log_rising_ratio(df / 2, cells / 2))
        return found

    def statistics(self, parameters: Parameters, block: Block, responsibilities: Array) -> Parameters:
        """A blank cell's conditional covariance is not weighted by the draw."""
        df, (squares, _, cells) = parameters["df"][..., None], self._distances(parameters, block)
        weighted = responsibilities * block.by_row(df + cells) / (df + squares)
        return self._moments(parameters, block, weighted, responsibilities) | {"weight": weighted.sum(-1)}

    def neutral(self, data: Data) -> Parameters:
        return super().neutral(data) | {"df": np.array(_USUAL_DF)}

    def priors(self, data: Data, k: int) -> dict[str, priors.Distribution]:
        """That of `df` is from Juárez and Steel (2010)."""
        return super().priors(data, k) | {"df": priors.Gamma(2, 1 / _USUAL_DF)}

    def simulate_like(self, component: Parameters, like: Array, rng: np.random.Generator) -> Array:
        means, df = component["means"][:, None], component["df"]
        return means + (super().simulate_like(component, like, rng) - means) / np.sqrt(
            rng.chisquare(df, like.shape[1]) / df
        )

    def overlooked(self, parameters: Parameters, data: Data, most: int, rng: np.random.Generator) -> list[Parameters]:
        return [own | {"df": np.array(_USUAL_DF)} for own in super().overlooked(parameters, data, most, rng)]

    def spread(self, parameters: Parameters) -> Array:
        """That of a normal with the same curvature at the mean. As df falls to 0, the peak becomes a spike."""
        df = parameters["df"][..., None, None]
        return parameters["covariances"] * (df / (df + len(self.columns)))

    def overall(self, parameters: Parameters) -> dict[str, Array]:
        """Its moments may not exist."""
        centre = np.vecmat(parameters["weights"], parameters["means"])
        return {f"overall centre {name}": centre[..., j] for j, name in enumerate(self.columns)}
