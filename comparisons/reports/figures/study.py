"""Figures of simulation studies. Bars are ± 1.96 Monte Carlo errors."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from comparisons.reports.figures.canvas import EM, INK, MAP, POSTERIOR, colour, literal, panels, with_legend
from comparisons.studies.outcome import Method
from comparisons.verdict.tolerances import INTERVAL

if TYPE_CHECKING:
    from comparisons.studies.design import Cell
    from comparisons.studies.result import Study

_COLOURS = {Method.EM: EM, Method.MAP: MAP, Method.POSTERIOR: POSTERIOR}
_MARKERS = "osD^vP*X"
_MOST_QUANTITIES = 6  # rows of panels that fit a page
_MOST_SEPARATIONS = 6  # and columns
_DODGE = 1.04  # the ratio between neighbouring series' places, so that their bars do not cover each other


class _Series(NamedTuple):
    """One line of a panel, and what it looks up in the study."""

    label: str
    colour: str
    measure: str
    quantity: str | None = None
    method: str | None = None


def gap(study: "Study", prior: str | None = None, quantities: Sequence[str] | None = None) -> Figure:
    """The distance from EM's estimate to the posterior mean, by sample size and separation."""
    series = [_Series(quantity, colour(i), "gap", quantity) for i, quantity in enumerate(_chosen(study, quantities))]
    figure = _by_size(study, prior, {"|mean - EM| in posterior sds": series}, 3.4)
    figure.axes[0].set_ylim(bottom=0)
    return figure


def rates(study: "Study", prior: str | None = None) -> Figure:
    """How often labels switched, fits were degenerate, runs were inconclusive, and so on."""
    series = [_Series(event, colour(i), event) for i, event in enumerate(study.events)]
    figure = _by_size(study, prior, {"share of replicates": series}, 3.4)
    figure.axes[0].set_ylim(-0.03, 1.03)
    return figure


def performance(
    study: "Study", measure: str = "coverage", prior: str | None = None, quantities: Sequence[str] | None = None
) -> Figure:
    """`coverage`, `bias`, `rmse`, `width` or `no_interval` for each method: a row of panels for each quantity."""
    rows = {
        quantity: [_Series(method, _COLOURS[method], measure, quantity, method) for method in Method]
        for quantity in _chosen(study, quantities)
    }
    figure = _by_size(study, prior, rows, 1.0 + 1.5 * len(rows))
    figure.supylabel(measure, fontsize=10)
    for axes in figure.axes:
        axes.axhline(INTERVAL if measure == "coverage" else 0, color=INK, linewidth=0.8, linestyle=":")
        if measure == "coverage":
            bottom, _ = axes.get_ylim()
            axes.set_ylim(min(bottom, 0.8), 1.03)
    return figure


def _chosen(study: "Study", quantities: Sequence[str] | None) -> Sequence[str]:
    """By default the first or, where the data cannot determine those, the features of the whole mixture."""
    labels = list(study.true_values())
    return quantities or (labels[:_MOST_QUANTITIES] if study.identifiable else labels[-_MOST_QUANTITIES:])


def _by_size(study: "Study", prior: str | None, rows: dict[str, list[_Series]], height: float) -> Figure:
    """A column of panels for each separation; of many, evenly spaced ones."""
    design = study.design
    prior = prior or next(iter(design.priors))
    separations = design.separations[:: math.ceil(len(design.separations) / _MOST_SEPARATIONS)]
    figure, grid = panels(height, len(rows), len(separations), sharex=True, sharey="row")
    for column, separation in zip(grid.T, separations, strict=True):
        cells = [cell for cell in study.cells if cell.separation == separation and cell.prior == prior]
        for axes, series in zip(column, rows.values(), strict=True):
            _draw(axes, study, cells, series)
        top = column[0]
        bottom = column[-1]
        top.set_title(f"separation {separation:g}", fontsize=10)
        bottom.set(xscale="log", xlabel="rows", xlim=(min(design.sizes) / 1.5, max(design.sizes) * 1.5))
        bottom.set_xticks(design.sizes, [f"{n:,}" for n in design.sizes])
        bottom.minorticks_off()
    for axes, label in zip(grid[:, 0], rows, strict=True):
        axes.set_ylabel(literal(label, 30), fontsize=9)
    return with_legend(figure)


def _draw(axes: Axes, study: "Study", cells: list["Cell"], all_series: list[_Series]) -> None:
    sizes = np.array([cell.n for cell in cells], float)
    for i, series in enumerate(all_series):
        lines = [study.line(cell, series.measure, series.quantity, series.method) for cell in cells]
        axes.errorbar(
            sizes * _DODGE ** (i - (len(all_series) - 1) / 2),
            np.array([line.value for line in lines], float),
            1.96 * np.array([line.mc_error for line in lines], float),
            label=literal(series.label),
            color=series.colour,
            marker=_MARKERS[i % len(_MARKERS)],
            markersize=4,
            elinewidth=0.7,
        )
