"""The data under the fit, in the picture that suits the family.

A picture draws on a figure, or on a part of one, and returns the height that it needs, in inches.
"""

import itertools
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure, FigureBase

from comparisons.reports.figures import binomial, categorical, gaussian, regression
from comparisons.reports.figures.canvas import add_notes, blank, with_legend
from comparisons.reports.figures.counts import counts
from comparisons.reports.figures.density import density
from comparisons.reports.figures.pairs import pairs
from comparisons.reports.figures.scene import Scene, scene_of
from em import Binomial, Categorical, Factor, Fit, Gaussian, Multinomial, Product, Regression

if TYPE_CHECKING:
    from comparisons.verdict.report import Report

_MOST_FACTORS = 24  # more would take several screens
_FACTOR_HEIGHT = 0.8  # of that of the same picture alone
_LEGEND_HEIGHT = 0.6
_LONG_LABELS_A_ROW = 4


@np.errstate(all="ignore")
def data_and_fit(result: "Report | Fit") -> Figure:
    """The data, the fit and the posterior: a density, ellipses, bars of counts, each class's levels, or lines.

    Mixed columns get one of these for each family.
    """
    scene, figure = scene_of(result), blank()
    figure.set_figheight(_picture(scene, figure))
    if isinstance(scene.family, Product | Regression):
        return with_legend(figure, _LONG_LABELS_A_ROW)
    return with_legend(figure)


def _picture(scene: Scene, figure: FigureBase) -> float:
    """A family with no picture of its own gets one from its columns and its log-density."""
    family = scene.family
    if isinstance(family, Product):
        return _factors(scene, family, figure)
    if isinstance(family, Regression):
        return regression.lines(scene, family, figure)
    if isinstance(family, Categorical | Multinomial):
        return categorical.classes(scene, figure)
    if isinstance(family, Binomial):
        return binomial.successes(scene, figure)
    if len(family.columns) > 1:
        return gaussian.ellipses(scene, figure) if isinstance(family, Gaussian) else pairs(scene, figure)
    return counts(scene, figure) if family.discrete else density(scene, figure)


def _factors(scene: Scene, product: Product, figure: FigureBase) -> float:
    rows = _arranged(product.factors[:_MOST_FACTORS])
    grid = figure.add_gridspec(len(rows), 2)
    heights = []
    for i, row in enumerate(rows):
        places = [grid[i, :]] if len(row) == 1 else [grid[i, 0], grid[i, 1]]
        parts = zip(row, map(figure.add_subfigure, places), strict=True)
        heights.append(max(_picture(replace(scene, factor=factor), part) for factor, part in parts))
    grid.set_height_ratios(heights)
    if len(product.factors) > _MOST_FACTORS:
        add_notes(figure, [f"The first {_MOST_FACTORS} of {len(product.factors)} families"])
    return _FACTOR_HEIGHT * sum(heights) + _LEGEND_HEIGHT


def _arranged(factors: tuple[Factor, ...]) -> list[tuple[Factor, ...]]:
    """In rows: a picture of several panels has its own, and those of one panel go two by two."""
    wide = [own for own in factors if len(own.family.columns) > 1 or isinstance(own.family, Categorical)]
    narrow = [own for own in factors if all(own is not other for other in wide)]
    return [*((own,) for own in wide), *itertools.batched(narrow, 2)]
