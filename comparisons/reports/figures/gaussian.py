"""Normal or t components in several columns, as ellipses."""

import math
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import FigureBase

from comparisons.reports.figures.canvas import POSTERIOR
from comparisons.reports.figures.pairs import MOST_COLUMNS, scatter
from comparisons.reports.figures.scene import Scene, line_style
from em import Array, Parameters

_DRAWS = 50  # more would merge into a blur
_SQUARED_RADIUS = -2 * math.log(0.05)  # holds 95% of a normal distribution in the plane
_ANGLES = np.linspace(0, 2 * np.pi, 49)


def ellipses(scene: Scene, figure: FigureBase) -> float:
    notes = ["Each ellipse holds 95% of a component"]
    if (n_columns := len(scene.family.columns)) > MOST_COLUMNS:
        notes.append(f"the {MOST_COLUMNS} of {n_columns} columns that best part the components")
    return scatter(scene, figure, _most_telling(scene.parameters(scene.fit.point)), notes, partial(_draw, scene))


def _draw(scene: Scene, axes: Axes, pair: list[int]) -> None:
    for name, point in scene.points.items():
        axes.add_collection(LineCollection(_outlines(scene.parameters(point), pair), zorder=3, **line_style(name)))
    if (draws := scene.some_draws(_DRAWS)) is not None:
        outlines = _outlines(scene.parameters(draws), pair)
        faint = LineCollection(outlines, color=POSTERIOR, alpha=0.18, linewidth=0.7, zorder=0)
        axes.add_collection(faint, autolim=False)
        axes.plot([], [], color=POSTERIOR, alpha=0.5, linewidth=0.7, label="posterior draws")
    for number, (x, y) in enumerate(scene.parameters(scene.fit.point)["means"][:, pair], 1):
        axes.text(x, y, str(number), ha="center", va="center", weight="bold")


def _most_telling(parameters: Parameters) -> list[int]:
    """The columns with the most variance between components for the variance within them."""
    weights = parameters["weights"]
    means = parameters["means"]
    between = weights @ (means - weights @ means) ** 2
    within = weights @ parameters["covariances"].diagonal(axis1=1, axis2=2)
    return sorted(np.argsort(-between / within, kind="stable")[:MOST_COLUMNS].tolist())


def _outlines(parameters: Parameters, pair: list[int]) -> list[Array]:
    """A closed curve, (vertices, 2), for each component of each point. A singular covariance gives a line.

    Both coordinates are cosines of one angle, and the cosine of the lag between them is the correlation.
    """
    means = parameters["means"][..., pair].reshape(-1, 1, 2)
    covariances = parameters["covariances"][..., pair, :][..., pair].reshape(-1, 2, 2)
    sds = np.sqrt(covariances.diagonal(axis1=1, axis2=2))
    correlations = np.nan_to_num(covariances[:, 0, 1] / sds.prod(axis=1)).clip(-1, 1)
    lags = np.arccos(correlations)[:, None, None] * [0, 1]
    squared_radii = np.array(_SQUARED_RADIUS)
    if "df" in parameters:
        df = parameters["df"].reshape(-1, 1, 1)
        squared_radii = df * np.expm1(_SQUARED_RADIUS / df)
    return list(means + np.sqrt(squared_radii) * sds[:, None] * np.cos(_ANGLES[:, None] + lags))
