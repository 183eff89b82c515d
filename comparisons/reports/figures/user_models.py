"""The figures of a user's model, of which only the rows and their responsibilities are known."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from comparisons.reports.figures.canvas import colour, literal, panel, with_legend
from comparisons.reports.figures.iterations import climb
from comparisons.reports.figures.scene import GIVEN
from comparisons.reports.figures.switching import before_and_after, parting
from em import Array, InputError

if TYPE_CHECKING:
    from comparisons.user_models.report import Grouped, ModelReport

_MOST_BINS = 60
_FAINTEST = 0.25  # the opacity of a row that could as well be another component's


def can_draw_rows(report: "ModelReport") -> bool:
    """Several columns of levels have no plane to be drawn in."""
    grouped = report.grouped
    return grouped is not None and not (grouped.discrete and grouped.responses.shape[1] > 1)


def rows_by_component(report: "ModelReport") -> Figure:
    """The first two columns, or the response against the predictor that it follows most closely, or a histogram."""
    grouped = report.grouped
    if grouped is None or not can_draw_rows(report):
        raise InputError("there are no rows to draw: the model has no mixture, or one of several discrete columns")
    figure, axes = panel(3.8)
    name, (first, *others) = literal(grouped.name), grouped.responses.T
    if others:
        _scatter(axes, grouped, first, others[0])
        axes.set(xlabel=f"{name}[:, 0]", ylabel=f"{name}[:, 1]")
    elif grouped.predictors.size:
        _scatter(axes, grouped, max(grouped.predictors.T, key=lambda own: _closeness(grouped, own)), first)
        axes.set(xlabel="the predictor" if grouped.predictors.shape[1] == 1 else "the strongest predictor", ylabel=name)
    else:
        _histogram(axes, grouped, first)
        axes.set(xlabel=name, ylabel="rows")
    return with_legend(figure)


def _scatter(axes: Axes, grouped: "Grouped", x: Array, y: Array) -> None:
    k = len(grouped.responsibilities)
    for component, own in enumerate(grouped.responsibilities):
        held = grouped.responsibilities.argmax(0) == component
        if held.any():
            opacity = np.interp(own[held], [1 / k, 1], [_FAINTEST, 1])
            axes.scatter(x[held], y[held], 14, colour(component), alpha=opacity, linewidths=0, rasterized=True)
        axes.scatter([], [], 14, colour(component), label=_component(component))


def _closeness(grouped: "Grouped", predictor: Array) -> float:
    """The squared correlation with the response within the components, by their sizes."""
    total = 0.0
    for own in grouped.responsibilities[grouped.responsibilities.any(1)]:
        (xx, xy), (_, yy) = np.cov(predictor, grouped.responses[:, 0], aweights=own, ddof=0)
        total += own.sum() * xy**2 / (xx * yy) if xx * yy > 0 else 0.0
    return total


def _histogram(axes: Axes, grouped: "Grouped", x: Array) -> None:
    edges = np.histogram_bin_edges(x, min(_MOST_BINS, 2 * round(len(x) ** 0.5)))
    if grouped.discrete:
        width = np.ceil((np.ptp(x) + 1) / _MOST_BINS)
        edges = np.arange(x.min() - 0.5, x.max() + width, width)
    components = range(len(grouped.responsibilities))
    axes.hist(
        [x for _ in components],
        edges.tolist(),
        weights=list(grouped.responsibilities * grouped.counts),
        stacked=True,
        color=[colour(component) for component in components],
        label=[_component(component) for component in components],
    )


def _component(component: int) -> str:
    """From 0, as the model indexes them."""
    return f"component {component}"


def history_of_model(report: "ModelReport") -> Figure:
    """The history that came with the estimates, under a line at the repaired fit."""
    if not report.fit.history:
        raise InputError("there is no history to draw")
    return climb(
        np.array(report.fit.history),
        GIVEN,
        {GIVEN: report.fit.log_likelihood, "repaired": report.repaired.log_likelihood},
    )


def chains_of_model(report: "ModelReport") -> Figure:
    """The chains before and after relabelling, in the entry that best tells components apart."""
    posterior = report.posterior
    if not (posterior and posterior.switching):
        raise InputError("there are no chains to draw: the posterior was skipped, or no components can change places")
    name, (raw, relabelled) = max(posterior.switching.items(), key=lambda item: parting(item[1][1]))
    labels = [_component(component) for component in range(raw.shape[-1])]
    return before_and_after(raw, relabelled, posterior.label_switching, name, labels)
