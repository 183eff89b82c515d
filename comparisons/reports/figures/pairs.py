"""Several columns, pair by pair, with each row in the colour of its component."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from comparisons.reports.figures.canvas import colour, component_label, literal, panels
from comparisons.reports.figures.scene import Scene
from em import Data

MOST_COLUMNS = 4  # six pairs
_PANELS_A_ROW = 3
_HEIGHTS = {1: 5, 3: 3.5, 6: 6}  # in inches, by the number of pairs
_MOST_ROWS = 2000  # more would hide each other
_MOST_VECTOR_ROWS = 500  # more are smaller as pixels than as SVG
_LARGEST_DOT = 12  # times the area of a typical row's
_LONGEST_NAME = 30


def pairs(scene: Scene) -> Figure:
    """Of many columns, the first."""
    n_columns = len(scene.fit.model.family.columns)
    notes = [f"the first {MOST_COLUMNS} of {n_columns} columns"] if n_columns > MOST_COLUMNS else []
    return scatter(scene, range(min(n_columns, MOST_COLUMNS)), ["Each row under its likeliest component", *notes])


def scatter(
    scene: Scene,
    columns: Sequence[int],
    notes: Sequence[str],
    overlay: Callable[[Axes, list[int]], None] | None = None,
) -> Figure:
    """`overlay` draws the fit on the panel of a pair of columns."""
    model = scene.fit.model
    problem = scene.fit.fitted_problem
    rows = _some_rows(problem.in_memory)
    assignments = problem.responsibilities(scene.fit.point, rows).argmax(axis=0)
    shown = [list(pair) for pair in itertools.combinations(columns, 2)]
    figure, grid = panels(_HEIGHTS[len(shown)], math.ceil(len(shown) / _PANELS_A_ROW), min(len(shown), _PANELS_A_ROW))
    typical_area = 12 if len(shown) == 1 else 8
    areas = typical_area * (rows.multiplicities / np.median(rows.multiplicities)).clip(1, _LARGEST_DOT)
    dots = {"alpha": 0.6, "linewidths": 0, "rasterized": rows.size > _MOST_VECTOR_ROWS}
    for axes, pair in zip(grid.flat, shown, strict=True):
        for c in range(model.k):
            own = assignments == c
            x, y = rows.values[pair][:, own]
            axes.scatter(x, y, areas[own], colour(c), label=component_label(c, model.k, "rows of component"), **dots)
        if overlay:
            overlay(axes, pair)
        across, upward = (literal(model.family.columns[column], _LONGEST_NAME) for column in pair)
        axes.set(xlabel=across, ylabel=upward)
        axes.margins(0.08)
        axes.locator_params(nbins=5)
    if rows is not problem.in_memory:
        notes = [*notes, f"a sample of {_MOST_ROWS:,} observations"]
    figure.suptitle("; ".join(notes), fontsize=9)
    return figure


def _some_rows(data: Data) -> Data:
    """A plain sample: `Data.sample` adds every column's extremes, which would draw a halo that is not there."""
    if data.size <= _MOST_ROWS:
        return data
    drawn = np.random.default_rng(0).choice(data.size, _MOST_ROWS, p=data.multiplicities / data.n_observations)
    return data.take(*np.unique(drawn, return_counts=True))
