"""EM's climb."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from comparisons.reports.figures.canvas import panels, with_legend
from comparisons.reports.figures.scene import GIVEN, line_style, scene_of
from em.engine.step import step
from em.result import Fit

if TYPE_CHECKING:
    from comparisons.verdict.report import Report

_NEAR = 5.0
_FLAT = 1e-3  # a narrower axis would magnify rounding into a fall


def log_likelihood(result: "Report | Fit") -> Figure:
    """The log-likelihood by iteration, with lines at the true parameters and at a better fit.

    Where the first steps dwarf the rest, a second panel magnifies the end. An audit shows the history that came with
    the fit, under a line at the repaired one.
    """
    scene, given = scene_of(result), result if isinstance(result, Fit) else result.fit
    model, data, history = given.model, given.fitted_problem.data, np.array(given.history)
    levels = {name: step(model, data, point[None]).log_likelihood[0] for name, point in scene.points.items()}
    own = GIVEN if GIVEN in levels else scene.name
    if not np.isclose(history[-1], levels.pop(own), rtol=0.1) and own == GIVEN:
        levels = {}  # another program's history may be a mean over rows, or lack the constants
    reach = max(_NEAR, 3 * abs(levels.get("true parameters", history[-1]) - history[-1]))
    near = int((history >= history[-1] - reach).argmax())
    firsts = [0, near] if np.ptp(history) > 5 * reach and near < len(history) - 1 else [0]
    figure, [row] = panels(3.2, 1, len(firsts))
    for axes, first in zip(row, firsts, strict=True):
        axes.plot(np.arange(first, len(history)), history[first:], marker="." * (len(history) < 80), **line_style(own))
        for name, level in levels.items():
            axes.axhline(level, **line_style(name) | {"linewidth": 1.1})
        if axes.dataLim.height < _FLAT:
            axes.set_ylim(history[-1] - _FLAT, history[-1] + _FLAT)
        axes.set_xlabel(f"iteration, from {first} on" if first else "iteration")
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
        axes.ticklabel_format(axis="y", useOffset=False, scilimits=(-9, 12))
    row[0].set_ylabel("log-likelihood")
    return with_legend(figure)
