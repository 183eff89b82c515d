"""One column of counts: bars of the observed shares, under the fitted chances."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from comparisons.reports.figures.canvas import DATA, literal, panel
from comparisons.reports.figures.extent import MOST_BINS, Extent, bin_edges, bulk, note_left_off, support
from comparisons.reports.figures.scene import BAND, BAND_DRAWS, Scene, interval, line_style, marker
from em import Array


def counts(scene: Scene) -> Figure:
    data = scene.fit.fitted_problem.in_memory
    edges = whole_bins(bulk(data), support(scene.fit))
    figure, axes = bars(scene, edges)
    whole_ticks(axes)
    note_left_off(axes, data, edges)
    return figure


def whole_bins(shown: Extent, possible: Extent) -> Array:
    """Edges half-way between counts, with some room on each side."""
    margin = 1 + (shown.greatest - shown.least) // 10
    wider = Extent(max(shown.least - margin, possible.least), min(shown.greatest + margin, possible.greatest))
    return bin_edges(wider, 1, MOST_BINS)


def whole_ticks(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(12, integer=True, steps=[1, 2, 5, 10]))


def bars(scene: Scene, edges: Array, unit: float = 1, n_draws: int = BAND_DRAWS) -> tuple[Figure, Axes]:
    """`unit` is the place on the axis of a row that the family has `shown` as 1."""
    model = scene.fit.model
    data = scene.fit.fitted_problem.in_memory
    [column] = model.family.columns
    [shown] = model.family.shown(data.values)
    limits = edges / unit
    centres = (edges[1:] + edges[:-1]) / 2
    widths = np.diff(edges)

    def chances(points: Array) -> Array:
        parameters = model.unpack(points)
        by_component = np.diff(model.family.cumulative(parameters, limits, data))
        return (parameters["weights"][..., None] * by_component).sum(axis=-2)

    figure, axes = panel(3.8)
    tally, _ = np.histogram(shown, limits, weights=data.counts)
    axes.bar(centres, tally / data.n_observations, 0.88 * widths, color=DATA, label="data")
    if (draws := scene.some_draws(n_draws)) is not None:
        lower, upper = interval(chances(draws))
        axes.bar(centres, upper - lower, min(0.4, len(centres) / 25) * widths, lower, alpha=0.45, **BAND)
    for name, point in scene.points.items():
        style = line_style(name)
        style["linewidth"] = 0.8 if len(centres) > 2 else 0
        axes.plot(centres, chances(point), marker=marker(name), markersize=5, **style)
    axes.set(xlabel=literal(column), ylabel="share of observations", ylim=(0, 1.05 * axes.dataLim.ymax))
    return figure, axes
