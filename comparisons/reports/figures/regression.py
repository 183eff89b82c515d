"""A regression: each component's line over the rows, predictor by predictor."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from comparisons.reports.figures.canvas import INK, add_notes, colour, literal
from comparisons.reports.figures.dots import Dots, dots_of
from comparisons.reports.figures.scene import Scene
from comparisons.reports.figures.sweep import (
    MOST_PANELS,
    Sweep,
    draw_curves,
    held_note,
    levels_of,
    panels_for,
    sweeps_of,
)
from em import Array, Binomial, Data, Poisson, Regression

_FEW_TRIALS = 5  # with fewer, a row's own share says little
_POOLS = 10
_LONG_TAIL = 30  # times the median count; only a logarithmic axis then shows the small ones
_OVERSHOOT = 0.25  # of the rows' range: how far the axis follows a line beyond them
_MARGIN = 0.04
_LONGEST_NAME = 24


def lines(scene: Scene, family: Regression, figure: FigureBase) -> float:
    """Of many predictors, the first. An offset is held like a predictor, and is the axis if there is none."""
    levels = dict.fromkeys(family.predictor_columns, ()) | levels_of(family.predictors)
    names = family.predictors.names or family.predictor_columns
    sweeps = sweeps_of(scene, levels, names[:MOST_PANELS])
    dots = dots_of(scene)
    panels, height = panels_for(figure, sweeps, _response_label(family))
    heights, fitted = [], []
    for axes, sweep in zip(panels, sweeps, strict=True):
        means = partial(_means, scene, family, _encoded(family, sweep.table(sweep.grid)))
        heights.append(_draw_rows(axes, scene, family, sweep, dots))
        fitted.append(means(scene.fit.point).ravel())
        draw_curves(axes, scene, sweep, means)
    if not family.predictors.names:
        panels[0].set_xlabel(f"{panels[0].get_xlabel()} (the offset)")
    _scale(panels[0], family, np.concatenate(heights), np.concatenate(fitted))
    add_notes(figure, _notes(family, sweeps, dots))
    return height


def _response_label(family: Regression) -> str:
    name = literal(family.columns[0], _LONGEST_NAME)
    if not isinstance(family.response, Binomial):
        return name
    return (
        f"share of {literal(family.response.success, _LONGEST_NAME)}"
        if family.response.success
        else f"{name} per trial"
    )


def _notes(family: Regression, sweeps: list[Sweep], dots: Dots) -> list[str]:
    first = ["Each line is a component's mean, and each row has the colour of its likeliest", *dots.notes]
    if (n_predictors := len(family.predictors.names)) > len(sweeps):
        first.append(f"the first {len(sweeps)} of {n_predictors} predictors")
    notes = ["; ".join(first)]
    if held := held_note(sweeps):
        offset = f"; {literal(family.offset, _LONGEST_NAME)} is the offset" if family.offset else ""
        notes += [held, f"Each row is moved to those values along its component's line{offset}"]
    if _has_few_trials(family, dots.rows):
        notes.append("Squares pool neighbouring rows, each by its probability of the component")
    return notes


def _encoded(family: Regression, table: Mapping[str, Array]) -> Data:
    """Rows without a response. `family.like` would want the trials, on which no line depends."""
    n_rows = len(table[family.predictor_columns[0]])
    offsets = np.zeros(n_rows) if family.offset is None else table[family.offset]
    return Data(np.vstack([offsets, family.predictors.encode(table, n_rows)]))


def _means(scene: Scene, family: Regression, rows: Data, points: Array) -> Array:
    """(..., K, rows)."""
    return family.mean(family.linear_predictor(scene.parameters(points), rows.block()))


def _draw_rows(axes: Axes, scene: Scene, family: Regression, sweep: Sweep, dots: Dots) -> Array:
    """As they would be with the other predictors held. Returns their heights."""
    rows, parameters = dots.rows, scene.parameters(scene.fit.point)
    values = family.decode(rows.values)[sweep.name]
    own = family.linear_predictor(parameters, rows.block())
    held = family.linear_predictor(parameters, _encoded(family, sweep.table(values)).block())
    [shown] = family.shown(rows.values)
    y = _moved(family, shown, (held - own)[dots.assignments, np.arange(rows.size)])
    x = sweep.places(values)
    jitter = sweep.room(scene.k) * np.random.default_rng(0).uniform(-0.4, 0.4, rows.size)
    dots.draw(axes, x + sweep.shifts(scene.k)[dots.assignments] + jitter, y, typical_area=12)
    if _has_few_trials(family, rows):
        trials = dots.responsibilities * rows.multiplicities * _trials(family, rows)
        _draw_pools(axes, sweep, x, shown + family.mean(held) - family.mean(own), trials)
    return y


def _moved(family: Regression, shown: Array, change: Array) -> Array:
    """The responses after a change in the linear predictor, which adds to a measurement and multiplies the others."""
    if isinstance(family.response, Binomial):
        return family.mean(np.log(shown) - np.log1p(-shown) + change)
    if isinstance(family.response, Poisson):
        return family.mean(np.log(shown) + change)
    return shown + change


def _trials(family: Regression, rows: Data) -> Array:
    _, trials = family.response.observations(family.responses(rows.values)).T
    return trials


def _has_few_trials(family: Regression, rows: Data) -> bool:
    return isinstance(family.response, Binomial) and bool(np.median(_trials(family, rows)) < _FEW_TRIALS)


def _draw_pools(axes: Axes, sweep: Sweep, x: Array, shares: Array, trials: Array) -> None:
    """Each component's share in each level or tenth of the rows. `shares` and `trials` are its own, (K, rows).

    Pooling by the likeliest component would only sort the successes from the failures.
    """
    pools = x if sweep.has_levels else np.quantile(x, np.linspace(0, 1, _POOLS + 1)[1:-1]).searchsorted(x)
    members = pools[:, None] == np.unique(pools[np.isfinite(pools)])
    totals = trials @ members
    places = (trials * np.nan_to_num(x)) @ members / totals + sweep.shifts(len(trials))[:, None]
    pooled = ((trials * shares) @ members / totals).clip(0, 1)
    for c, enough in enumerate(totals >= 1):
        axes.plot(places[c, enough], pooled[c, enough], "s", color=colour(c), markerfacecolor="white", markersize=9)
    axes.plot([], [], "s", color=INK, markerfacecolor="white", markersize=9, label="pooled share")


def _scale(axes: Axes, family: Regression, heights: Array, fitted: Array) -> None:
    """The rows set the limits, since a line can run far off where its component has none."""
    heights = heights[np.isfinite(heights)]
    if not heights.size:
        return
    if isinstance(family.response, Poisson) and heights.max() > _LONG_TAIL * max(np.median(heights), 1):
        axes.set_yscale("symlog", linthresh=1, linscale=0.5)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.set_ylim(-0.2, 2 * heights.max())
        return
    reach = _OVERSHOOT * np.ptp(heights)
    covered = np.append(heights, fitted[np.isfinite(fitted)].clip(heights.min() - reach, heights.max() + reach))
    margin = _MARGIN * (np.ptp(covered) or 1)
    axes.set_ylim(covered.min() - margin, covered.max() + margin)
