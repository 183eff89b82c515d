"""One column of counts: bars of the observed shares, under the fitted chances."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.ticker import MaxNLocator

from comparisons.reports.figures.canvas import DATA, literal, panels_on
from comparisons.reports.figures.extent import MOST_BINS, Extent, bin_edges, bulk, note_left_off, support
from comparisons.reports.figures.scene import BAND, BAND_DRAWS, Scene, interval, line_style, marker
from em import Array, Data

HEIGHT = 3.8


def counts(scene: Scene, figure: FigureBase) -> float:
    edges = whole_bins(bulk(scene.data), support(scene.family, scene.data))
    axes = bars(scene, figure, edges)
    whole_ticks(axes)
    note_left_off(axes, scene.data, edges)
    return HEIGHT


def whole_bins(shown: Extent, possible: Extent) -> Array:
    """Edges half-way between counts, with some room on each side."""
    margin = 1 + (shown.greatest - shown.least) // 10
    wider = Extent(max(shown.least - margin, possible.least), min(shown.greatest + margin, possible.greatest))
    return bin_edges(wider, 1, MOST_BINS)


def whole_ticks(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(12, integer=True, steps=[1, 2, 5, 10]))


def bars(scene: Scene, figure: FigureBase, edges: Array, unit: float = 1, n_draws: int = BAND_DRAWS) -> Axes:
    """`unit` is the place on the axis of a row that the family has `shown` as 1."""
    data = scene.data
    [column] = scene.family.columns
    [shown] = scene.family.shown(data.values)
    limits = edges / unit
    centres = (edges[1:] + edges[:-1]) / 2
    widths = np.diff(edges)

    [[axes]] = panels_on(figure)
    tally, _ = np.histogram(shown, limits, weights=data.counts)
    axes.bar(centres, tally / data.n_observations, 0.88 * widths, color=DATA, label="data")
    if (draws := scene.some_draws(n_draws)) is not None:
        lower, upper = interval(_chances(scene, draws, limits))
        axes.bar(centres, upper - lower, min(0.4, len(centres) / 25) * widths, lower, alpha=0.45, **BAND)
    for name, point in scene.points.items():
        style = line_style(name)
        style["linewidth"] = 0.8 if len(centres) > 2 else 0
        axes.plot(centres, _chances(scene, point, limits), marker=marker(name), markersize=5, **style)
    axes.set(xlabel=literal(column), ylabel="share of observations", ylim=(0, 1.05 * axes.dataLim.ymax))
    return axes


def _chances(scene: Scene, points: Array, limits: Array) -> Array:
    """Of each bin under the mixture, (..., bins)."""
    parameters = scene.parameters(points)
    if scene.fit.model.mixing.predictors:
        own_rows = enumerate(_rows_by_component(scene, points))
        cumulative = np.stack([scene.family.cumulative(parameters, limits, own)[..., c, :] for c, own in own_rows], -2)
    else:
        cumulative = scene.family.cumulative(parameters, limits, scene.data)
    return (parameters["weights"][..., None] * np.diff(cumulative)).sum(axis=-2)


def _rows_by_component(scene: Scene, points: Array) -> list[Data]:
    """Counted by their class shares at the mean point, since a class predictor may go with the number of trials."""
    model, data = scene.fit.model, scene.data
    mean = points.reshape(-1, *points.shape[-2:]).mean(axis=0)
    log_shares = model.mixing.log_weights(model.unpack(mean), scene.rows.block())
    return [Data(data.values, data.multiplicities * np.exp(own - own.max())) for own in log_shares]
