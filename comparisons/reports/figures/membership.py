"""Predictors of membership: each component's share along them."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from comparisons.reports.figures.canvas import INK, add_notes, blank, thinned, with_legend
from comparisons.reports.figures.scene import scene_of
from comparisons.reports.figures.sweep import MOST_PANELS, draw_curves, held_note, levels_of, panels_for, sweeps_of
from em import Array, Data, Fit, InputError, Model, unknown

if TYPE_CHECKING:
    from comparisons.verdict.report import Report

_MOST_TICKS = 200  # more would run together
_TICKS_AT = -0.03
_TAIL = 0.05  # of the rows at each end, which may be left off an axis


def has_class_shares(result: "Report | Fit") -> bool:
    """Whether the model has class predictors, and several components to share the rows."""
    model = scene_of(result).fit.model
    return model.mixing.predictors is not None and model.k > 1


@np.errstate(all="ignore")
def class_shares(result: "Report | Fit", predictor: str | None = None) -> Figure:
    """Each component's share along one class predictor, or along each of the first few, with the others held."""
    scene = scene_of(result)
    model = scene.fit.model
    predictors = model.mixing.predictors
    if predictors is None or not has_class_shares(result):
        raise InputError("class shares are drawn for a model with class predictors and at least 2 components")
    if predictor is not None and predictor not in predictors.names:
        raise unknown("class predictor", predictor, predictors.names)
    names = predictors.names if predictor is None else (predictor,)
    sweeps = sweeps_of(scene, levels_of(predictors), names[:MOST_PANELS], _TAIL)
    columns = model.decode(scene.rows)

    figure = blank()
    panels, height = panels_for(figure, sweeps, "share of the component")
    for axes, sweep in zip(panels, sweeps, strict=True):
        terms = predictors.encode(sweep.table(sweep.grid), len(sweep.grid))
        draw_curves(axes, scene, sweep, partial(_shares, model, terms))
        if not sweep.has_levels:
            _draw_rug(axes, columns[sweep.name], sweep.grid)
        axes.set_ylim(2 * _TICKS_AT, 1.02)
    notes = [f"The first {len(sweeps)} of {len(names)} class predictors"] if len(sweeps) < len(names) else []
    if held := held_note(sweeps):
        notes.append(held)
    add_notes(figure, notes)
    figure.set_figheight(height)
    return with_legend(figure, 4)


def _draw_rug(axes: Axes, values: Array, grid: Array) -> None:
    ticks = thinned(np.unique(values[(grid.min() <= values) & (values <= grid.max())]), _MOST_TICKS)
    axes.plot(ticks, np.full(len(ticks), _TICKS_AT), "|", color=INK, alpha=0.5, label="values in the data")


def _shares(model: Model, terms: Array, points: Array) -> Array:
    """(..., K, rows), at rows of which only the class predictors' fields are known."""
    rows = Data(np.empty((0, terms.shape[1])), class_terms=terms)
    return np.exp(model.mixing.log_weights(model.unpack(points), rows.block()))
