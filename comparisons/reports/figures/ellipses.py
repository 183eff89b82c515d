"""Several columns of measurements, pair by pair."""

import itertools
import math

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from comparisons.reports.figures.canvas import POSTERIOR, colour, literal, panels
from comparisons.reports.figures.scene import Scene, line_style
from em.arrays import Array
from em.data.rows import Data
from em.engine.step import memberships
from em.model.mixture import Model

_MOST_COLUMNS, _ROWS, _DRAWS = 4, 2000, 50
_RADIUS = math.sqrt(-2 * math.log(0.05))  # holds 95% of a normal distribution in the plane


def pairs(scene: Scene) -> Figure:
    fit, names = scene.fit, scene.fit.model.family.columns
    model, data = fit.model, fit.fitted_problem.in_memory
    rows, draws = _some_rows(data), scene.some_draws(_DRAWS)
    members = memberships(model.family, model.unpack(fit.point), rows.block())[0].argmax(0)
    shown = list(map(list, itertools.combinations(_most_telling(model, fit.point), 2)))
    figure, grid = panels({1: 5, 3: 3.5}.get(len(shown), 6), math.ceil(len(shown) / 3), min(len(shown), 3))
    areas = np.minimum(rows.multiplicities / np.median(rows.multiplicities), 12).clip(1) * (12 if grid.size == 1 else 8)
    for axes, pair in zip(grid.flat, shown, strict=True):
        for c in range(model.k):
            own, label = members == c, f"rows of component {c + 1}" if model.k <= 8 else None
            x, y = rows.values[pair][:, own]
            axes.scatter(x, y, areas[own], colour(c), alpha=0.6, linewidths=0, label=label, rasterized=rows.size > 500)
        for name, point in scene.points.items():
            axes.add_collection(LineCollection(_outlines(model, point, pair), zorder=3, **line_style(name)))
        if draws is not None:
            faint = LineCollection(_outlines(model, draws, pair), color=POSTERIOR, alpha=0.18, linewidth=0.7, zorder=0)
            axes.add_collection(faint, autolim=False)
            axes.plot([], [], color=POSTERIOR, alpha=0.5, linewidth=0.7, label="posterior draws")
        for c, centre in enumerate(model.unpack(fit.point)["means"][:, pair]):
            axes.text(*centre, str(c + 1), ha="center", va="center", weight="bold")
        axes.set(xlabel=literal(names[pair[0]], 30), ylabel=literal(names[pair[1]], 30))
        axes.margins(0.08)
        axes.locator_params(nbins=5)
    notes = [f"the {_MOST_COLUMNS} of {len(names)} columns that best part the components"] * (
        len(names) > _MOST_COLUMNS
    )
    notes += [f"a sample of {_ROWS:,} observations"] * (rows is not data)
    figure.suptitle("; ".join(["Each ellipse holds 95% of a component", *notes]), fontsize=9)
    return figure


def _some_rows(data: Data) -> Data:
    """A plain sample: `Data.sample` adds every column's extremes, which would draw a halo that is not there."""
    if data.size <= _ROWS:
        return data
    drawn = np.random.default_rng(0).choice(data.size, _ROWS, p=data.multiplicities / data.n_observations)
    return data.take(*np.unique(drawn, return_counts=True))


def _most_telling(model: Model, point: Array) -> list[int]:
    """The columns with the most variance between components for the variance within them."""
    parameters = model.unpack(point)
    weights, means = parameters["weights"], parameters["means"]
    parting = weights @ (means - weights @ means) ** 2 / (weights @ parameters["covariances"].diagonal(0, 1, 2))
    return sorted(np.argsort(-parting, kind="stable")[:_MOST_COLUMNS].tolist())


def _outlines(model: Model, points: Array, pair: list[int]) -> list[Array]:
    """A closed curve, (vertices, 2), for each component of each point. A singular covariance gives a line."""
    parameters, angles = model.unpack(points), np.linspace(0, 2 * np.pi, 49)
    covariances = parameters["covariances"][..., pair, :][..., pair].reshape(-1, 2, 2)
    sds = np.sqrt(covariances.diagonal(0, 1, 2))
    lag = np.arccos(np.nan_to_num(covariances[:, 0, 1] / sds.prod(1)).clip(-1, 1))
    waves = np.cos(angles[:, None] + lag[:, None, None] * [0, 1])
    return list(parameters["means"][..., pair].reshape(-1, 1, 2) + _RADIUS * sds[:, None] * waves)
