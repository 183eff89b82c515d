"""EM's climb."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from comparisons.reports.figures.canvas import panels, with_legend
from comparisons.reports.figures.scene import GIVEN, TRUTH, line_style, scene_of
from em import Array, Fit

if TYPE_CHECKING:
    from comparisons.verdict.report import Report

_NEAR = 5.0  # in log-likelihood: the least that the magnified end covers
_DWARFED = 5  # times that, and the end is too flat to read in the whole climb
_FLAT = 1e-3  # a narrower axis would magnify rounding into a fall
_OTHER_SCALE = 0.1  # a given history this far off, relatively, is a mean over rows or lacks the constants
_MOST_MARKERS = 80  # more would run together


def log_likelihood(result: "Report | Fit") -> Figure:
    """The log-likelihood by iteration, with lines at the true parameters and at a better fit.

    Where the first steps dwarf the rest, a second panel magnifies the end. An audit shows the history that came with
    the fit, under a line at the repaired one.
    """
    scene = scene_of(result)
    fit = result if isinstance(result, Fit) else result.fit
    levels = {name: float(fit.fitted_problem.objective(point)) for name, point in scene.points.items()}
    figure = climb(np.array(fit.history), GIVEN if GIVEN in levels else scene.name, levels)
    if fit.model.prior:
        figure.axes[0].set_ylabel("log-likelihood + log prior")
    return figure


def climb(history: Array, own: str, levels: dict[str, float]) -> Figure:
    """`levels` are log-likelihoods by name, and `own` names the fit whose history it is."""
    own_level = levels[own]
    levels = {name: level for name, level in levels.items() if name != own}
    if own == GIVEN and not np.isclose(history[-1], own_level, rtol=_OTHER_SCALE):
        levels = {}
    firsts = _first_iterations(history, levels.get(TRUTH, history[-1]))
    marker = "." if len(history) < _MOST_MARKERS else ""
    figure, [row] = panels(3.2, 1, len(firsts))
    for axes, first in zip(row, firsts, strict=True):
        axes.plot(np.arange(first, len(history)), history[first:], marker=marker, **line_style(own))
        for name, level in levels.items():
            axes.axhline(level, **line_style(name) | {"linewidth": 1.1})
        if axes.dataLim.height < _FLAT:
            axes.set_ylim(history[-1] - _FLAT, history[-1] + _FLAT)
        axes.set_xlabel(f"iteration, from {first} on" if first else "iteration")
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
        axes.ticklabel_format(axis="y", useOffset=False, scilimits=(-9, 12))
    row[0].set_ylabel("log-likelihood")
    return with_legend(figure)


def _first_iterations(history: Array, true_level: float) -> list[int]:
    """Where each panel starts. The second has room for the line at the true parameters."""
    reach = max(_NEAR, 3 * abs(true_level - history[-1]))
    near = int((history >= history[-1] - reach).argmax())
    if np.ptp(history) > _DWARFED * reach and near < len(history) - 1:
        return [0, near]
    return [0]
