"""Successes out of a number of trials."""

import numpy as np
from matplotlib.figure import FigureBase

from comparisons.reports.figures.canvas import literal
from comparisons.reports.figures.counts import HEIGHT, bars, whole_bins, whole_ticks
from comparisons.reports.figures.extent import Extent
from comparisons.reports.figures.scene import BAND_DRAWS, Scene
from em import Array

_SHARE_BINS = 20
_SHARE_DRAWS = BAND_DRAWS // 4  # each costs a distribution function for every number of trials
_LONE_SPAN = 0.1  # where all rows have the same share


def successes(scene: Scene, figure: FigureBase) -> float:
    """As counts or, where the trials differ by row, as shares of them."""
    family = scene.family
    values = scene.data.values
    x, trials = family.observations(values).T
    if np.ptp(trials):
        axes = bars(scene, figure, _share_bins(x / trials), n_draws=_SHARE_DRAWS)
        axes.set_xlabel(f"{axes.get_xlabel()} per trial")
        return HEIGHT
    axes = bars(scene, figure, whole_bins(Extent(x.min(), x.max()), Extent(0, trials.max())), unit=trials.max())
    if family.takes_words:
        [column] = family.columns
        outcomes, rows = np.unique(x, return_index=True)
        axes.set_xticks(outcomes, [literal(word) for word in family.decode(values[:, rows])[column]])
    else:
        whole_ticks(axes)
    return HEIGHT


def _share_bins(shares: Array) -> Array:
    """The margins differ, so that no edge falls on a round fraction, where many rows lie."""
    span = np.ptp(shares) or _LONE_SPAN
    return np.linspace(shares.min() - span / 100, shares.max() + span / 99.7, _SHARE_BINS + 1)
