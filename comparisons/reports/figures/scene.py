"""What a result has to draw."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from comparisons.reports.figures.canvas import EM, INK, POSTERIOR, thinned
from comparisons.verdict.tolerances import TAILS
from em import Array, Fit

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
    """A fit and what it is called, other points by name, and the posterior's draws, (draws, K, width)."""

    fit: Fit
    name: str = "EM"
    others: dict[str, Array] = field(default_factory=dict)
    draws: Array | None = None

    @property
    def points(self) -> dict[str, Array]:
        return {self.name: self.fit.point} | self.others

    def some_draws(self, most: int) -> Array | None:
        return None if self.draws is None else thinned(self.draws, most)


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
