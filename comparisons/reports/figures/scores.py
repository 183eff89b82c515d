"""A selection's criteria by K."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from comparisons.reports.figures.canvas import INK, colour, literal, panels, with_legend
from em import InputError

if TYPE_CHECKING:
    from comparisons.selection.candidates import Selection

_MOST_LINES = 6  # whose colours can be told apart


def criteria(selection: "Selection") -> Figure:
    """Each criterion's excess over its lowest value, with a line for each structure.

    The scale is logarithmic above 10, so that poor models do not hide close calls. A model that cannot be chosen leaves
    a gap.
    """
    if not (choices := selection.choices):
        raise InputError("there are no criteria to draw: no model has a sound fit")
    names = list(choices["BIC"].scores)
    sound = sorted((c for c in selection.candidates if not c.excluded), key=lambda c: c.scores["BIC"])
    ranked = list(dict.fromkeys(c.title for c in (*choices.values(), *sound)))
    titles = [title for title in dict.fromkeys(c.title for c in selection.candidates) if title in ranked[:_MOST_LINES]]
    figure, [row] = panels(3.6, 1, len(names), sharex=True, sharey=True)
    for axes, name in zip(row, names, strict=True):
        for i, title in enumerate(titles):
            own = [c for c in selection.candidates if c.title == title]
            excess = [np.nan if c.excluded else c.scores[name] - choices[name].scores[name] for c in own]
            axes.plot([c.k for c in own], excess, ".-", color=colour(i), linewidth=1.2, label=literal(title))
        axes.plot(choices[name].k, 0, "o", color=INK, markersize=11, fillstyle="none", label="chosen")
        axes.set(title=name, xlabel="K")
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    row[0].set_yscale("symlog", linthresh=10)
    row[0].yaxis.set_major_formatter("{x:,.0f}")
    row[0].set(ylabel="excess over the lowest", ylim=(-1.5, max(1.5 * max(axes.dataLim.ymax for axes in row), 10)))
    if len(titles) < len(ranked):
        figure.suptitle(f"The {len(titles)} best of {len(ranked)} kinds of component", fontsize=9)
    return with_legend(figure, 3)
