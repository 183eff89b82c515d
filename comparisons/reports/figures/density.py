"""One column of measurements: a histogram under the fitted density."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import FigureBase

from comparisons.reports.figures.canvas import DATA, colour, component_label, literal, panels_on
from comparisons.reports.figures.extent import MOST_BINS, Extent, bin_edges, bulk, note_left_off, support
from comparisons.reports.figures.scene import BAND, BAND_DRAWS, Scene, interval, line_style
from em import Array, Data

_HEIGHT = 3.8
_FEWEST_BINS = 15
_MARGIN = 0.12  # of the bins' range, on each side
_EVEN_POINTS = 300
_POINTS_ON_DATA = 100  # so that no narrow component falls between the even ones
_INSIDE = 1e-11  # of the range: on the very edge of its support a density may be undefined
_CROWDED = 1 / 30  # of the range, about one bin; with half of the data in it, only a logarithmic axis shows them
_HEADROOM = 2.5  # times the highest bar: a collapsed component or a pole would flatten everything else
_CEILING = 1000  # times the highest bar, far above the figure; an infinite density is cut there


@dataclass(frozen=True)
class _Axis:
    """The bins, and the values at which curves are computed."""

    edges: Array
    grid: Array
    logarithmic: bool = False


def density(scene: Scene, figure: FigureBase) -> float:
    """On a logarithmic axis the density is that of log x, so that areas are still shares of the data."""
    family, data = scene.family, scene.data
    [column] = family.columns
    axis = _axis(data, support(family, data))
    widths = np.diff(np.log(axis.edges) if axis.logarithmic else axis.edges)
    tally, _ = np.histogram(data.values[0], axis.edges, weights=data.multiplicities)
    heights = tally / widths / data.n_observations
    grid_rows = Data(family.encode({column: axis.grid})).block()

    def components(points: Array) -> Array:
        """Each one's part of the density, (..., K, grid)."""
        parameters = scene.parameters(points)
        parts = parameters["weights"][..., None] * np.exp(family.block_log_density(parameters, grid_rows))
        return np.minimum(parts * axis.grid if axis.logarithmic else parts, _CEILING * heights.max())

    [[axes]] = panels_on(figure)
    axes.stairs(heights, axis.edges, fill=True, color=DATA, label="data")
    if (draws := scene.some_draws(BAND_DRAWS)) is not None:
        lower, upper = interval(components(draws).sum(axis=-2))
        axes.fill_between(axis.grid, lower, upper, alpha=0.3, linewidth=0, **BAND)
    if scene.k > 1:
        for c, curve in enumerate(components(scene.fit.point)):
            axes.plot(axis.grid, curve, color=colour(c), linewidth=1, label=component_label(c, scene.k))
    for name, point in scene.points.items():
        axes.plot(axis.grid, components(point).sum(axis=0), **line_style(name))
    if axis.logarithmic:
        axes.set_xscale("log")
    _, top = axes.get_ylim()
    axes.set(
        xlabel=literal(column),
        ylabel="density of the logarithm" if axis.logarithmic else "density",
        xlim=(axis.grid.min(), axis.grid.max()),
        ylim=(0, min(top, _HEADROOM * heights.max())),
    )
    note_left_off(axes, data, axis.edges)
    return _HEIGHT


def _axis(data: Data, possible: Extent) -> _Axis:
    x = data.values[0]
    n_bins = min(_FEWEST_BINS + math.sqrt(data.n_observations), MOST_BINS)
    median = np.quantile(x, 0.5, weights=data.multiplicities, method="inverted_cdf")
    if possible.least == 0 and x.min() > 0 and median < _CROWDED * np.ptp(x):
        edges = np.geomspace(x.min(), x.max(), math.ceil(n_bins) + 1)
        logarithms = _grid(np.log(edges), np.log(x), Extent(-np.inf, np.log(possible.greatest)))
        return _Axis(edges, np.exp(logarithms), logarithmic=True)
    shown = bulk(data)
    distinct = np.unique(x[(shown.least <= x) & (x <= shown.greatest)])
    resolution = np.diff(distinct).min() if len(distinct) > 1 else abs(shown.least) or 1.0
    edges = _within(bin_edges(shown, resolution, n_bins), possible)
    return _Axis(edges, _grid(edges, distinct, possible))


def _within(edges: Array, possible: Extent) -> Array:
    """A bin that reached beyond the support would look too low. A sliver at the top joins its neighbour."""
    clipped = edges.clip(possible.least, possible.greatest)
    if len(edges) > 2 and np.diff(clipped)[-1] < np.diff(edges)[-1] / 2:
        return np.delete(clipped, -2)
    return clipped


def _grid(edges: Array, x: Array, possible: Extent) -> Array:
    span = np.ptp(edges)
    least = max(edges[0] - _MARGIN * span, possible.least + _INSIDE * span)
    greatest = min(edges[-1] + _MARGIN * span, possible.greatest - _INSIDE * span)
    on_data = np.quantile(x, np.linspace(0, 1, _POINTS_ON_DATA)).clip(least, greatest)
    return np.union1d(np.linspace(least, greatest, _EVEN_POINTS), on_data)
