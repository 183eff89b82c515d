"""The data under the fit, in the picture that suits the family."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from comparisons.reports.figures import binomial, categorical, gaussian
from comparisons.reports.figures.canvas import with_legend
from comparisons.reports.figures.counts import counts
from comparisons.reports.figures.density import density
from comparisons.reports.figures.pairs import pairs
from comparisons.reports.figures.scene import Scene, scene_of
from em import Binomial, Categorical, Fit, Gaussian, Multinomial

if TYPE_CHECKING:
    from comparisons.verdict.report import Report


@np.errstate(all="ignore")
def data_and_fit(result: "Report | Fit") -> Figure:
    """The data, the fit and the posterior: a density, ellipses, bars of counts, or each class's levels."""
    return with_legend(_picture(scene_of(result)))


def _picture(scene: Scene) -> Figure:
    """A family with no picture of its own gets one from its columns and its log-density."""
    family = scene.fit.model.family
    if isinstance(family, Categorical | Multinomial):
        return categorical.classes(scene)
    if isinstance(family, Binomial):
        return binomial.successes(scene)
    if len(family.columns) > 1:
        return gaussian.ellipses(scene) if isinstance(family, Gaussian) else pairs(scene)
    return counts(scene) if family.discrete else density(scene)
