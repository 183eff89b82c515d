"""One data set's posterior under several priors."""

import math
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from comparisons.reports.figures.canvas import EM, MAP, POSTERIOR, literal, panels, with_legend
from comparisons.studies.outcome import Method

if TYPE_CHECKING:
    from comparisons.studies.sensitivity import Sensitivity

_MOST_QUANTITIES = 12
_PANELS_A_ROW = 3


def priors(result: "Sensitivity") -> Figure:
    """Each prior's posterior mean, interval and MAP, over EM's estimate and interval."""
    names = list(result.outcomes)
    quantities = list(dict.fromkeys(line.quantity for line in result.table))[:_MOST_QUANTITIES]
    n_rows = math.ceil(len(quantities) / _PANELS_A_ROW)
    n_columns = min(len(quantities), _PANELS_A_ROW)
    figure, grid = panels(0.5 + n_rows * (0.9 + 0.3 * len(names)), n_rows, n_columns, sharey=True)
    y = range(len(names))
    for axes, quantity in zip(grid.flat, quantities, strict=False):
        lines = [line for line in result.table if line.quantity == quantity]
        em = result.outcomes[names[0]].estimate(quantity, Method.EM)
        axes.axvline(em.value, color=EM, label="EM")
        if em.sd:
            axes.axvspan(em.lower, em.upper, color=EM, alpha=0.12, linewidth=0)
        axes.hlines(y, [line.lower for line in lines], [line.upper for line in lines], color=POSTERIOR)
        axes.plot([line.mean for line in lines], y, "o", color=POSTERIOR, label="posterior mean")
        axes.plot([line.map for line in lines], y, "x", color=MAP, label="MAP")
        axes.set_title(literal(quantity), fontsize=10)
    for axes in grid.flat[len(quantities) :]:
        axes.set_visible(False)
    grid[0, 0].set_yticks(y, [literal(name, 24) for name in names])
    grid[0, 0].set_ylim(len(names) - 0.5, -0.5)
    return with_legend(figure)
