"""A Gaussian's priors, and df ~ Gamma; x ~ multivariate Student t, whose scatter matrix is named `covariances`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import gammaln

from bayes.arrays import Array, Named, Symbol, Tensor
from bayes.families.bound import Components, or_held
from bayes.families.gaussian.bound import BoundGaussian
from bayes.families.gaussian.family import Gaussian, marginal
from bayes.families.limits import up_to_a_limit
from bayes.families.log_gammas import log_gamma_excess
from bayes.priors import Gamma, Prior

_TRIED_DF = np.array([1.0, 2, 4, 10, 50])  # a start needs it only to within a factor of two
_REWEIGHTINGS = 2  # of a summary that has no earlier one to go on from


@dataclass(frozen=True)
class Student(Gaussian):
    def priors(self, x: Array, counts: Array | None = None) -> dict[str, Prior]:
        return super().priors(x, counts) | {"df": Gamma()}

    def component(self, means: Tensor, covariances: Tensor, df: Tensor, columns: Tensor = None) -> Tensor:  # type: ignore[override]
        if means.type.shape[-1] == 1:
            sd = pt.sqrt(covariances.squeeze((-2, -1)))
            return up_to_a_limit(_one_column, pm.Normal.dist, df, means.squeeze(-1), sd, signature="(),(),()->()")
        if columns is not None:
            means, covariances = marginal(means, covariances, columns)
        return up_to_a_limit(_several_columns, pm.MvNormal.dist, df, means, covariances, signature="(),(d),(d,d)->(d)")


def _one_column(df: Tensor, mean: Tensor, sd: Tensor, size: Tensor) -> Tensor:
    return pm.StudentT.dist(df, mu=mean, sigma=sd, size=size)


def _several_columns(df: Tensor, mean: Tensor, scatter: Tensor, size: Tensor) -> Tensor:
    return pm.MvStudentT.dist(df, mu=mean, scale=scatter, size=size)


class BoundStudent(BoundGaussian):
    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return super().shapes | {"df": ()}

    def build(self, symbol: Symbol) -> Components:
        whitened, normal = self._as_normal(symbol)
        df = or_held(self.priors["df"].symbolic("df", symbol).variable("df"), symbol("df:held", 1))
        half_df, half_cells = df[:, None] / 2, whitened.cells / 2
        at_mean = whitened.log_determinant - half_cells * np.log(2 * np.pi) + log_gamma_excess(half_df, half_cells)
        log_density = at_mean - (half_df + half_cells) * pt.log1p(whitened.squares / df[:, None])
        return replace(normal, log_density=log_density - symbol("log_unit", 1), outputs=normal.outputs | {"df": df})

    def inputs(self, held: Named) -> Named:
        return super().inputs(held) | self.priors["df"].inputs("df") | {"df:held": held["df"]}

    def coordinates(self, parameters: Named, margin: float) -> Named:
        return super().coordinates(parameters, margin) | {"df": np.log(parameters["df"])}

    def parameters(self, outputs: Named) -> Named:
        return super().parameters(outputs) | {"df": outputs["df"]}

    def conjugate(self, places: Named, free: Array) -> None:
        return None

    def summarise(self, counts: Array, prior_rows: float, near: Named | None) -> Named:
        """A Gaussian's, with far rows counted less."""
        found = near or super().summarise(counts, prior_rows, None)
        for _ in range(1 if near else _REWEIGHTINGS):
            df, draws = self._tails(counts, found)
            found = super().summarise(counts * draws, prior_rows, None) | {"df": df}
        return found

    def _tails(self, counts: Array, parameters: Named) -> tuple[Array, Array]:
        """The likeliest of a few df for each group, and under it each row's expected precision."""
        sds, cells = np.sqrt(np.linalg.diagonal(parameters["covariances"]))[:, None], self._seen.sum(1)
        gaps = np.nan_to_num(self.values - parameters["means"][:, None]) / sds
        squares = np.vecdot(gaps @ np.linalg.pinv(np.nan_to_num(parameters["covariances"] / sds / sds.mT)), gaps)
        tried, usual = _TRIED_DF[:, None], cells.mean()
        at_mean = gammaln((tried + usual) / 2) - gammaln(tried / 2) - usual / 2 * np.log(tried)
        fits = at_mean * counts.sum(1) - (tried + usual) / 2 * np.vecdot(np.log1p(squares / tried[..., None]), counts)
        df = np.where(np.isnan(self.held["df"]), _TRIED_DF[np.nan_to_num(fits).argmax(0)], self.held["df"])
        return df, (df[:, None] + cells) / (df[:, None] + squares)
