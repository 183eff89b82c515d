"""The data under the fit, drawn as the family's parameters suggest."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from comparisons.reports.figures.canvas import with_legend
from comparisons.reports.figures.ellipses import pairs
from comparisons.reports.figures.histograms import counts, density
from comparisons.reports.figures.levels import classes
from comparisons.reports.figures.scene import scene_of
from em.result import Fit

if TYPE_CHECKING:
    from comparisons.verdict.report import Report


@np.errstate(all="ignore")
def data_and_fit(result: "Report | Fit") -> Figure:
    """The data, the fit and the posterior: a density, ellipses, bars of counts, or each class's levels."""
    scene = scene_of(result)
    model = scene.fit.model
    if model.entries("simplex").all():
        draw = classes
    elif model.family.spread(model.unpack(scene.fit.point)) is None:
        draw = counts
    else:
        draw = density if len(model.family.columns) == 1 else pairs
    return with_legend(draw(scene))
