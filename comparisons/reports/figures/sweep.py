"""Curves along one predictor, with the others held at typical values."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from comparisons.reports.figures.canvas import INK, colour, component_label, largest, literal, panels_on
from comparisons.reports.figures.extent import bulk
from comparisons.reports.figures.scene import BAND, BAND_DRAWS, Scene, interval, line_style, marker
from em import Array, Data, Predictors
from em.phrases import some_of

MOST_PANELS = 6
_PANELS_A_ROW = 3
_GRID_POINTS = 100
_MOST_LEVELS = 12  # that fit one panel
_MOST_HELD = 8  # that a note lists
_LEVEL_WIDTH = 0.7  # which the components share, side by side
_LEVEL_LETTERS = 90  # that fit across the figure without being slanted
_LONGEST_NAME = 24
_EQUALS = "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}"


@dataclass(frozen=True)
class Sweep:
    """`grid` holds values or levels of the column `name`, and `typical` a value of each column, its own too."""

    name: str
    grid: Array
    typical: Mapping[str, float | str]
    part: str | None = None
    """Which of the column's values the grid covers, unless it covers all."""

    @property
    def has_levels(self) -> bool:
        return isinstance(self.typical[self.name], str)

    def table(self, values: Array) -> dict[str, Array]:
        """Rows with these values of the predictor, and the others held."""
        held = {
            name: np.full(len(values), value, object if isinstance(value, str) else float)
            for name, value in self.typical.items()
        }
        return held | {self.name: values}

    def places(self, values: Array) -> Array:
        """On the axis. A level that is not shown gets NaN."""
        if not self.has_levels:
            return values
        places = {level: place for place, level in enumerate(self.grid)}
        return np.array([places.get(level, np.nan) for level in values], float)

    def room(self, k: int) -> float:
        """The width that each component has at a level."""
        return _LEVEL_WIDTH / k if self.has_levels else 0.0

    def shifts(self, k: int) -> Array:
        """Of each component from a level's place, (K,)."""
        return (np.arange(k) - (k - 1) / 2) * self.room(k)


def levels_of(predictors: Predictors) -> dict[str, tuple[str, ...]]:
    return dict(zip(predictors.names, predictors.levels, strict=True))


def sweeps_of(scene: Scene, levels: Mapping[str, Sequence[str]], names: Sequence[str], tail: float = 0) -> list[Sweep]:
    """One for each of `names`. `levels` has every column that the curves depend on, with none for numbers.

    That share of the rows at each end is left off an axis of which they would take up most.
    """
    columns, counts = scene.fit.model.decode(scene.rows), scene.rows.multiplicities
    typical = {name: _typical(columns[name], counts, own) for name, own in levels.items()}
    sweeps = []
    for name in names:
        if levels[name]:
            grid, part = _commonest(columns[name], counts, levels[name])
        else:
            grid, part = _evenly_spaced(columns[name], counts, tail)
        sweeps.append(Sweep(name, grid, typical, part))
    return sweeps


def _tally(column: Array, counts: Array, levels: Sequence[str]) -> Array:
    return np.array([counts[column == level].sum() for level in levels])


def _typical(column: Array, counts: Array, levels: Sequence[str]) -> float | str:
    if levels:
        return levels[int(_tally(column, counts, levels).argmax())]
    return float(np.average(column, weights=counts))


def _commonest(column: Array, counts: Array, levels: Sequence[str]) -> tuple[Array, str | None]:
    grid = np.array(levels, object)[largest(_tally(column, counts, levels), _MOST_LEVELS)]
    return grid, f"{len(grid)} commonest of {len(levels)}" if len(grid) < len(levels) else None


def _evenly_spaced(column: Array, counts: Array, tail: float) -> tuple[Array, str | None]:
    grid = np.linspace(*bulk(Data(column[None], counts), tail), _GRID_POINTS)
    return grid, f"central {1 - 2 * tail:.0%} of the rows" if np.ptp(grid) < np.ptp(column) else None


def held_note(sweeps: Sequence[Sweep]) -> str | None:
    """Where the other columns are held; None if there are none."""
    first, *others = sweeps
    held = {name: value for name, value in first.typical.items() if others or name != first.name}
    if not held:
        return None
    listed = [f"{literal(name, _LONGEST_NAME)}{_EQUALS}{_written(value)}" for name, value in held.items()]
    return f"Held at the mean or the commonest level, unless on the axis: {some_of(listed, _MOST_HELD)}"


def _written(value: float | str) -> str:
    return literal(value, _LONGEST_NAME) if isinstance(value, str) else f"{value:.4g}"


def panels_for(figure: FigureBase, sweeps: Sequence[Sweep], ylabel: str) -> tuple[list[Axes], float]:
    """One for each sweep, on one scale, and the height that they need with their notes."""
    n_rows = math.ceil(len(sweeps) / _PANELS_A_ROW)
    n_columns = math.ceil(len(sweeps) / n_rows)
    grid = panels_on(figure, n_rows, n_columns, sharey=True)
    for axes, sweep in zip(grid.flat, sweeps, strict=False):
        _label(axes, sweep, _LEVEL_LETTERS / n_columns)
    for axes in grid.flat[len(sweeps) :]:
        axes.remove()
    for axes in grid[:, 0]:
        axes.set_ylabel(ylabel)
    return list(grid.flat[: len(sweeps)]), 1.8 + 2.7 * n_rows


def _label(axes: Axes, sweep: Sweep, letters: float) -> None:
    axes.set_xlabel(f"{literal(sweep.name)} ({sweep.part})" if sweep.part else literal(sweep.name))
    if not sweep.has_levels:
        axes.locator_params(axis="x", nbins=6)
        return
    n_shown = len(sweep.grid)
    labels = [literal(level, _LONGEST_NAME) for level in sweep.grid]
    if n_shown * (1 + max(map(len, labels))) > letters:
        axes.set_xticks(range(n_shown), labels, rotation=45, ha="right", rotation_mode="anchor")
    else:
        axes.set_xticks(range(n_shown), labels)
    axes.set_xlim(-0.5, n_shown - 0.5)


def draw_curves(axes: Axes, scene: Scene, sweep: Sweep, curves: Callable[[Array], Array]) -> None:
    """`curves` takes points to each component's values on the grid, (..., K, grid). Levels get marks, not lines."""
    places = sweep.places(sweep.grid) + sweep.shifts(scene.k)[:, None]
    has_lines = not sweep.has_levels and np.ptp(sweep.grid) > 0
    if (draws := scene.some_draws(BAND_DRAWS)) is not None:
        _draw_bands(axes, places, interval(curves(draws)), has_lines=has_lines)
    for name, point in scene.points.items():
        for c, (x, y) in enumerate(zip(places, curves(point), strict=True)):
            style = line_style(name)
            if name == scene.name:
                style |= {"color": colour(c), "label": component_label(c, scene.k, f"{name}, component")}
            if not has_lines:
                style |= {"linestyle": "", "marker": marker(name), "markerfacecolor": "white", "markeredgewidth": 1.8}
            axes.plot(x, y, **style)


def _draw_bands(axes: Axes, places: Array, ends: Array, *, has_lines: bool) -> None:
    """In the components' colours, since they overlap."""
    for c, (x, lower, upper) in enumerate(zip(places, *ends, strict=True)):
        if has_lines:
            axes.fill_between(x, lower, upper, color=colour(c), alpha=0.18, linewidth=0, zorder=0)
        else:
            axes.vlines(x, lower, upper, colour(c), alpha=0.5, linewidth=5)
    axes.fill([], [], color=INK, alpha=0.2, linewidth=0, label=BAND["label"])
