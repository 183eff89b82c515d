"""One column: a density over measurements, or probabilities over counts."""

import math

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from comparisons.reports.figures.canvas import DATA, POSTERIOR, colour, literal, panels
from comparisons.reports.figures.scene import Scene, interval, line_style, marker
from em.arrays import Array
from em.data.rows import Data

_BAND_DRAWS, _MOST_BARS = 400, 60
_BAND = {"color": POSTERIOR, "label": "95% posterior band"}


def density(scene: Scene) -> Figure:
    model, data = scene.fit.model, scene.fit.fitted_problem.in_memory
    x, (figure, [[axes]]) = data.values[0], panels(3.8)
    distinct = np.unique(x)
    resolution = np.diff(distinct).min() if len(distinct) > 1 else distinct[0]
    edges = _edges(distinct[0], distinct[-1], resolution, min(15 + math.sqrt(data.n_observations), _MOST_BARS))
    heights = np.histogram(x, edges, weights=data.counts, density=True)[0]
    axes.stairs(heights, edges, fill=True, color=DATA, label="data")
    margin = 0.12 * np.ptp(edges)
    grid = np.linspace(edges[0] - margin if model.entries("real").any() else 0, edges[-1] + margin, 300)
    grid = np.union1d(grid, np.quantile(distinct, np.linspace(0, 1, 100)))  # so that no narrow component is missed

    def components(points: Array) -> Array:
        return points[..., :1] * np.exp(model.family.log_density(model.unpack(points), Data(grid[None]).block()))

    if (draws := scene.some_draws(_BAND_DRAWS)) is not None:
        band = interval(components(draws).sum(-2))
        axes.fill_between(grid, band[0], band[1], alpha=0.3, linewidth=0, **_BAND)
    for c, curve in enumerate(components(scene.fit.point) if model.k > 1 else ()):
        axes.plot(grid, curve, color=colour(c), linewidth=1, label=f"component {c + 1}" if model.k <= 8 else None)
    for name, point in scene.points.items():
        axes.plot(grid, components(point).sum(0), **line_style(name))
    top = min(axes.get_ylim()[1], 2.5 * heights.max())  # a collapsed component would flatten everything else
    axes.set(xlabel=literal(model.family.columns[0]), ylabel="density", xlim=grid[[0, -1]], ylim=(0, top))
    return figure


def counts(scene: Scene) -> Figure:
    model, data = scene.fit.model, scene.fit.fitted_problem.in_memory
    family, (figure, [[axes]]) = model.family, panels(3.8)
    edges, unit = _count_bins(data.values[0], family.observations(data.values)[:, 1:])
    centres, name = (edges[1:] + edges[:-1]) / 2, family.columns[0]
    limits = edges / (unit or 1)
    shares = np.histogram(family.shown(data.values)[0], limits, weights=data.counts)[0] / data.n_observations
    axes.bar(centres, shares, 0.88 * np.diff(edges), color=DATA, label="data")

    def chances(points: Array) -> Array:
        return (points[..., :1] * np.diff(family.cumulative(model.unpack(points), limits, data))).sum(-2)

    if (draws := scene.some_draws(_BAND_DRAWS if unit else _BAND_DRAWS // 4)) is not None:
        lower, upper = interval(chances(draws))
        axes.bar(centres, upper - lower, min(0.4, len(centres) / 25) * np.diff(edges), lower, alpha=0.45, **_BAND)
    for label, point in scene.points.items():
        style = line_style(label) | {"linewidth": 0.8 if len(centres) > 2 else 0, "marker": marker(label)}
        axes.plot(centres, chances(point), markersize=5, **style)
    axes.set(xlabel=literal(name) + " per trial" * (not unit), ylabel="share of observations")
    axes.set_ylim(0, 1.05 * axes.dataLim.ymax)
    if family.takes_words:
        axes.set_xticks(data.values[0], map(literal, family.decode(data.values)[name]))
    elif unit:
        axes.xaxis.set_major_locator(MaxNLocator(12, integer=True, steps=[1, 2, 5, 10]))
    return figure


def _count_bins(x: Array, trials: Array) -> tuple[Array, float | None]:
    """Edges in counts, and the count that is shown as 1; or, where the trials differ by row, in shares and None."""
    if np.ptp(trials, axis=0).any():
        shares = x / trials[:, 0]
        span = np.ptp(shares) or 0.1
        return np.linspace(shares.min() - span / 100, shares.max() + span / 99.7, 21), None  # off round fractions
    margin, most = 1 + np.ptp(x) // 10, trials[0].min(initial=np.inf)
    return _edges(max(x.min() - margin, 0), min(x.max() + margin, most), 1, _MOST_BARS), trials[0].prod()


def _edges(least: float, greatest: float, resolution: float, most: float) -> Array:
    """Bins a whole number of the data's own steps wide, since any other width draws a comb on rounded values."""
    span = greatest - least + resolution
    width = resolution * np.ceil(span / resolution / most)
    return least - resolution / 2 + width * np.arange((span - resolution / 2) // width + 2)
