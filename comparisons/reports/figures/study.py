"""Figures of simulation studies and of prior sensitivity. Bars on a study's measures are ± 1.96 Monte Carlo errors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from comparisons.reports.figures.canvas import EM, INK, MAP, POSTERIOR, colour, literal, panels, with_legend
from comparisons.studies.outcome import EVENTS, METHODS

if TYPE_CHECKING:
    from comparisons.studies.result import Study
    from comparisons.studies.sensitivity import Sensitivity

_COLOURS = dict(zip(METHODS, (EM, MAP, POSTERIOR), strict=True))
_MARKERS = "osD^vP*X"
_MOST_QUANTITIES, _MOST_PANELS = 6, 6

type Series = dict[str, tuple[str, tuple]]
"""By label: a colour, and the measure, quantity and method to look up."""


def gap(study: "Study", prior: str | None = None, quantities: Sequence[str] | None = None) -> Figure:
    """The distance from EM's estimate to the posterior mean, by sample size and separation."""
    series = {q: (colour(i), ("gap", q)) for i, q in enumerate(_chosen(study, quantities))}
    figure = _by_size(study, prior, {"|mean - EM| in posterior sds": series}, 3.4)
    figure.axes[0].set_ylim(bottom=0)
    return figure


def rates(study: "Study", prior: str | None = None) -> Figure:
    """How often labels switched, fits were degenerate, runs were inconclusive, and so on."""
    series = {event: (colour(i), (event,)) for i, event in enumerate(EVENTS)}
    figure = _by_size(study, prior, {"share of replicates": series}, 3.4)
    figure.axes[0].set_ylim(-0.03, 1.03)
    return figure


def performance(
    study: "Study", measure: str = "coverage", prior: str | None = None, quantities: Sequence[str] | None = None
) -> Figure:
    """`coverage`, `bias`, `rmse`, `width` or `no_interval` for each method: a row of panels for each quantity."""
    rows = {q: {m: (_COLOURS[m], (measure, q, m)) for m in METHODS} for q in _chosen(study, quantities)}
    figure = _by_size(study, prior, rows, 1.0 + 1.5 * len(rows))
    figure.supylabel(measure, fontsize=10)
    for axes in figure.axes:
        axes.axhline(0.95 if measure == "coverage" else 0, color=INK, linewidth=0.8, linestyle=":")
        if measure == "coverage":
            axes.set_ylim(min(axes.get_ylim()[0], 0.8), 1.03)
    return figure


def _chosen(study: "Study", quantities: Sequence[str] | None) -> Sequence[str]:
    labels = list(study.true_values())
    return quantities or (labels[:_MOST_QUANTITIES] if study.identifiable else labels[-_MOST_QUANTITIES:])


def _by_size(study: "Study", prior: str | None, rows: dict[str, Series], height: float) -> Figure:
    """A column of panels for each separation; of many, evenly spaced ones."""
    design, prior = study.design, prior or next(iter(study.design.priors))
    separations = design.separations[:: -(-len(design.separations) // _MOST_PANELS)]
    figure, grid = panels(height, len(rows), len(separations), sharex=True, sharey="row")
    for column, separation in zip(grid.T, separations, strict=True):
        cells = [cell for cell in study.cells if (cell.separation, cell.prior) == (separation, prior)]
        for axes, series in zip(column, rows.values(), strict=True):
            _draw(axes, study, cells, series)
        column[0].set_title(f"separation {separation:g}", fontsize=10)
        column[-1].set(xscale="log", xlabel="rows", xlim=(design.sizes[0] / 1.5, design.sizes[-1] * 1.5))
        column[-1].set_xticks(design.sizes, [f"{n:,}" for n in design.sizes])
        column[-1].minorticks_off()
    for axes, label in zip(grid[:, 0], rows, strict=True):
        axes.set_ylabel(literal(label, 30), fontsize=9)
    return with_legend(figure)


def _draw(axes: Any, study: "Study", cells: list[Any], series: Series) -> None:
    for i, (label, (shade, key)) in enumerate(series.items()):
        lines = [study.line(cell, *key) for cell in cells]
        n, value, error = np.array([(line.n, line.value, line.mc_error) for line in lines], float).reshape(-1, 3).T
        style = {"color": shade, "marker": _MARKERS[i % len(_MARKERS)], "markersize": 4, "elinewidth": 0.7}
        axes.errorbar(n * 1.04 ** (i - (len(series) - 1) / 2), value, 1.96 * error, label=literal(label), **style)


def priors(result: "Sensitivity") -> Figure:
    """Each prior's posterior mean, interval and MAP, over EM's estimate and interval."""
    names, quantities = list(result.outcomes), list(dict.fromkeys(line.quantity for line in result.table))[:12]
    columns, rows = min(len(quantities), 3), -(-len(quantities) // 3)
    figure, grid = panels(0.5 + rows * (0.9 + 0.3 * len(names)), rows, columns, sharey=True)
    for axes, quantity in zip(grid.flat, quantities, strict=False):
        lines, em = (
            [s for s in result.table if s.quantity == quantity],
            result.outcomes[names[0]].estimate(quantity, "EM"),
        )
        axes.axvline(em.value, color=EM, label="EM")
        if em.sd:
            axes.axvspan(em.lower, em.upper, color=EM, alpha=0.12, linewidth=0)
        axes.hlines(range(len(names)), [s.lower for s in lines], [s.upper for s in lines], color=POSTERIOR)
        axes.plot([s.mean for s in lines], range(len(names)), "o", color=POSTERIOR, label="posterior mean")
        axes.plot([s.map for s in lines], range(len(names)), "x", color=MAP, label="MAP")
        axes.set_title(literal(quantity), fontsize=10)
    for axes in grid.flat[len(quantities) :]:
        axes.set_visible(False)
    grid[0, 0].set_yticks(range(len(names)), [literal(name, 24) for name in names])
    grid[0, 0].set_ylim(len(names) - 0.5, -0.5)
    return with_legend(figure)
