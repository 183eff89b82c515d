"""Several columns, pair by pair, with each row in the colour of its component."""

import itertools
import math
from collections.abc import Callable, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from comparisons.reports.figures.canvas import add_notes, literal, panels_on
from comparisons.reports.figures.dots import dots_of
from comparisons.reports.figures.scene import Scene

MOST_COLUMNS = 4  # six pairs
_PANELS_A_ROW = 3
_HEIGHTS = {1: 5, 3: 3.5, 6: 6}  # in inches, by the number of pairs
_LONGEST_NAME = 30


def pairs(scene: Scene, figure: FigureBase) -> float:
    """Of many columns, the first."""
    n_columns = len(scene.family.columns)
    notes = ["Each row under its likeliest component"]
    if n_columns > MOST_COLUMNS:
        notes.append(f"the first {MOST_COLUMNS} of {n_columns} columns")
    return scatter(scene, figure, range(min(n_columns, MOST_COLUMNS)), notes)


def scatter(
    scene: Scene,
    figure: FigureBase,
    columns: Sequence[int],
    notes: Sequence[str],
    overlay: Callable[[Axes, list[int]], None] | None = None,
) -> float:
    """`overlay` draws the fit on the panel of a pair of columns."""
    dots = dots_of(scene)
    values = scene.own_fields(dots.rows).values
    shown = [list(pair) for pair in itertools.combinations(columns, 2)]
    grid = panels_on(figure, math.ceil(len(shown) / _PANELS_A_ROW), min(len(shown), _PANELS_A_ROW))
    for axes, pair in zip(grid.flat, shown, strict=True):
        x, y = values[pair]
        dots.draw(axes, x, y, typical_area=12 if len(shown) == 1 else 8)
        if overlay:
            overlay(axes, pair)
        across, upward = (literal(scene.family.columns[column], _LONGEST_NAME) for column in pair)
        axes.set(xlabel=across, ylabel=upward)
        axes.margins(0.08)
        axes.locator_params(nbins=5)
    add_notes(figure, ["; ".join([*notes, *dots.notes])])
    return _HEIGHTS[len(shown)]
