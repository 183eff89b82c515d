"""Rows as dots, each in the colour of its likeliest component."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from comparisons.reports.figures.canvas import colour, component_label
from comparisons.reports.figures.scene import Scene
from em import Array, Data

_MOST_ROWS = 2000  # more would hide each other
_MOST_VECTOR_ROWS = 500  # more are smaller as pixels than as SVG
_LARGEST_DOT = 12  # times the area of a typical row's
_LIGHTEST_DOT = 0.2  # likewise, under case weights


@dataclass(frozen=True)
class Dots:
    rows: Data
    responsibilities: Array
    """(K, rows)."""
    notes: list[str]

    @property
    def assignments(self) -> Array:
        return self.responsibilities.argmax(axis=0)

    def draw(self, axes: Axes, x: Array, y: Array, typical_area: float) -> None:
        k, counts = len(self.responsibilities), self.rows.multiplicities
        smallest = 1 if self.rows.squares is None else _LIGHTEST_DOT
        areas = typical_area * (counts / np.median(counts)).clip(smallest, _LARGEST_DOT)
        for c in range(k):
            own = self.assignments == c
            axes.scatter(
                x[own],
                y[own],
                areas[own],
                colour(c),
                label=component_label(c, k, "rows of component"),
                alpha=0.6,
                linewidths=0,
                rasterized=self.rows.size > _MOST_VECTOR_ROWS,
            )


def dots_of(scene: Scene) -> Dots:
    rows, notes = scene.rows, []
    is_weighted = rows.squares is not None
    if rows.size > _MOST_ROWS:
        rows = _sample(rows)
        notes.append(f"a sample of {_MOST_ROWS:,} observations{', drawn by weight' if is_weighted else ''}")
    elif is_weighted:
        notes.append("heavier rows have larger dots")
    return Dots(rows, scene.fit.fitted_problem.responsibilities(scene.fit.point, rows), notes)


def _sample(data: Data) -> Data:
    """A plain sample: `Data.sample` adds every column's extremes, which would draw a halo that is not there."""
    drawn = np.random.default_rng(0).choice(data.size, _MOST_ROWS, p=data.multiplicities / data.n_observations)
    return data.take(*np.unique(drawn, return_counts=True))
