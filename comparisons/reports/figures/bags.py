"""Two bags: the likelihood over both chances, where a ridge shows that the start decides EM's answer."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from comparisons.reports.figures.canvas import EM, INK, POSTERIOR, literal, panels, with_legend
from comparisons.reports.figures.scene import scene_of
from em.arrays import Array
from em.engine.loop import Settings, climb
from em.errors import InputError
from em.result import Fit

if TYPE_CHECKING:
    from comparisons.verdict.report import Report

_FEW_OBSERVATIONS = 30
_STARTS = np.array([(0.95, 0.75), (0.95, 0.45), (0.95, 0.08), (0.6, 0.4), (0.55, 0.04), (0.25, 0.08)])
_GRID = np.linspace(0.001, 0.999, 151)
_RIDGE_DEPTH = 5e-4  # in log-likelihood an observation, which keeps the ridge a few grid cells wide
_RIDGE = "#f2c94c"


def has_ridge(result: "Report | Fit") -> bool:
    """Whether the model is two free chances, which the data determines weakly or not at all."""
    fit = scene_of(result).fit
    two_chances = fit.model.k == 2 and fit.model.entries("probability").tolist() == [False, True]
    loose = not fit.identifiable or fit.usage.n_observations <= _FEW_OBSERVATIONS
    return two_chances and loose and bool(fit.model.free[:, 1].all())


def ridge(result: "Report | Fit") -> Figure:
    """The likelihood and plain EM's paths from several starts, over the posterior. Free weights are maximised out."""
    if not has_ridge(result):
        raise InputError("a ridge is drawn for two binomial components, unidentified or with few observations")
    scene = scene_of(result)
    fit, (figure, [[axes]]) = scene.fit, panels(6.2, width=6.4)
    if (draws := scene.some_draws(2000)) is not None:
        x, y = draws[..., 1].T
        axes.scatter(x, y, 7, POSTERIOR, alpha=0.3, linewidths=0, label="posterior draws", rasterized=True, zorder=2)
    surface, depth = _surface(fit), _RIDGE_DEPTH * fit.usage.n_observations
    shortfall = surface.max() - surface
    axes.contourf(_GRID, _GRID, shortfall, [-1, depth], colors=_RIDGE, alpha=0.6)
    axes.fill([], [], color=_RIDGE, alpha=0.6, label=f"within {depth:.2g} of the maximum")
    contours = axes.contour(_GRID, _GRID, shortfall, [0.5, 2, 8], colors="#8b949e", linewidths=0.7)
    axes.clabel(contours, fmt="−%g", fontsize=8)
    own = np.array(fit.path or [fit.point])[..., 1]
    for path, color, label in [*((p, INK, "EM from other starts") for p in _paths(fit)), (own, EM, "this fit")]:
        axes.plot(*path.T, color=color, linewidth=1.3, marker="o", markevery=[-1], label=label, zorder=3)
        axes.plot(*path[0], "o", color=color, markerfacecolor="white", zorder=3)
    axes.plot([], [], "o", color=INK, markerfacecolor="white", label="start")
    first, second = (literal(q.label) for q in fit.model.quantities[-2:])
    axes.set(xlabel=first, ylabel=second, xlim=(0, 1), ylim=(0, 1), aspect="equal")
    axes.set_title("Log-likelihood" + ", at each point's best weights" * bool(fit.model.free[0, 0]), fontsize=10)
    return with_legend(figure, 3)


def _surface(fit: Fit) -> Array:
    """The log-likelihood, (second chance, first chance). It is concave in a free weight, which bisection finds."""
    model, data = fit.model, fit.fitted_problem.in_memory
    logs = model.family.log_density({model.family.layout[0].name: _GRID}, data.block())
    top = np.maximum(logs, logs[:, None])
    first, second = np.exp(logs - top), np.exp(logs[:, None] - top)
    free = model.free[:, 0].all()
    weight = np.full((*top.shape[:2], 1), 0.5 if free else fit.point[0, 0])
    for halving in range(2, 16 if free else 0):
        slope = ((first - second) / (weight * first + (1 - weight) * second)) @ data.multiplicities
        weight += np.sign(slope)[..., None] / 2**halving
    return (top + np.log(weight * first + (1 - weight) * second)) @ data.multiplicities


def _paths(fit: Fit) -> list[Array]:
    """The chances along each run, (steps, 2), from starts on the fit's side of the diagonal."""
    starts = np.full((len(_STARTS), 2, 2), 0.5)
    starts[..., 1] = _STARTS if fit.point[0, 1] >= fit.point[1, 1] else _STARTS[:, ::-1]
    plain, data = Settings(1e-9, 300, accelerate=False), fit.fitted_problem.data
    return [np.array(climb(fit.model, data, start[None], plain).path)[..., 1] for start in fit.model.normalise(starts)]
