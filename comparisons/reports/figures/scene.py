"""What a result has to draw."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from comparisons.reports.figures.canvas import EM, INK, POSTERIOR, thinned
from comparisons.verdict.tolerances import TAILS
from em import Array, Data, Factor, Family, Fit, Parameters, with_mean_weights

if TYPE_CHECKING:
    from comparisons.verdict.report import Report

GIVEN = "as given"
BETTER = "better fit"
TRUTH = "true parameters"
BAND: dict[str, Any] = {"color": POSTERIOR, "label": "95% posterior band"}
BAND_DRAWS = 400  # they place each end of a band to within a percentile
_DASHES = {GIVEN: ":", BETTER: "-.", TRUTH: "--"}
_MARKERS = {GIVEN: "+", BETTER: "d", TRUTH: "x"}


@dataclass(frozen=True)
class Scene:
    """A fit and what it is called, other points by name, and the posterior's draws, (draws, K, width).

    With a `factor`, it is that part of a product, on the rows in which the factor has a value.
    """

    fit: Fit
    name: str = "EM"
    others: dict[str, Array] = field(default_factory=dict)
    draws: Array | None = None
    factor: Factor | None = None

    @property
    def points(self) -> dict[str, Array]:
        return {self.name: self.fit.point} | self.others

    def some_draws(self, most: int) -> Array | None:
        return None if self.draws is None else thinned(self.draws, most)

    @property
    def k(self) -> int:
        return self.fit.model.k

    @property
    def family(self) -> Family:
        return self.factor.family if self.factor else self.fit.model.family

    @cached_property
    def rows(self) -> Data:
        """As the whole model reads them."""
        rows = self.fit.fitted_problem.in_memory
        if not self.factor:
            return rows
        own, seen = self.factor.block(rows.block())
        return rows if own.size == rows.size else rows.take(seen)

    @cached_property
    def data(self) -> Data:
        """The same rows as `family` reads them."""
        return self.own_fields(self.rows)

    def own_fields(self, rows: Data) -> Data:
        return Data(self.factor.values(rows.values), rows.counts, squares=rows.squares) if self.factor else rows

    def parameters(self, points: Array) -> Parameters:
        """As `family` names them. Weights that depend on predictors are their means over `rows`."""
        model = self.fit.model
        if self.rows is not self.fit.fitted_problem.in_memory:
            points = with_mean_weights(model, self.rows, points)
        return self.factor.inner(model.unpack(points)) if self.factor else model.unpack(points)


def scene_of(result: "Report | Fit") -> Scene:
    if isinstance(result, Fit):
        return Scene(result)
    fit = result.compared_fit
    audited = fit is not result.fit
    others = {}
    if audited:
        others[GIVEN] = result.fit.point
    if result.better and result.better is not fit:
        others[BETTER] = result.better.point
    if result.truth is not None:
        others[TRUTH] = result.truth
    draws = result.posterior.points.reshape(-1, *fit.point.shape) if result.posterior else None
    return Scene(fit, "repaired" if audited else "EM", others, draws)


def interval(draws: Array) -> Array:
    """The ends of the central interval, along the first axis."""
    return np.quantile(draws, TAILS, axis=0)


def line_style(name: str) -> dict[str, Any]:
    """The same point has the same line in every figure."""
    return {
        "color": INK if name in _DASHES else EM,
        "linestyle": _DASHES.get(name, "-"),
        "linewidth": 1.6,
        "label": name,
    }


def marker(name: str) -> str:
    return _MARKERS.get(name, "o")
