"""Two bags: the likelihood over both chances, where a ridge shows that the start decides EM's answer."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from comparisons.reports.figures.canvas import EM, INK, POSTERIOR, literal, panel, with_legend
from comparisons.reports.figures.scene import scene_of
from em import Array, Binomial, Fit, InputError, Settings

if TYPE_CHECKING:
    from comparisons.verdict.report import Report

_FEW_OBSERVATIONS = 30  # more make the hill too small to see on the unit square
_STARTS = np.array([(0.95, 0.75), (0.95, 0.45), (0.95, 0.08), (0.6, 0.4), (0.55, 0.04), (0.25, 0.08)])
_PLAIN_EM = Settings(tol=1e-9, max_iter=300, accelerate=False)
_GRID = np.linspace(0.001, 0.999, 151)
_HALVINGS = 14  # they place a weight to within 1e-4
_DRAWS = 2000
_RIDGE_DEPTH = 5e-4  # in log-likelihood an observation, which keeps the ridge a few grid cells wide
_CONTOURS = [0.5, 2, 8]  # below the maximum: one, two and four standard errors
_RIDGE = "#f2c94c"


def has_ridge(result: "Report | Fit") -> bool:
    """Whether the model is two free chances, which the data determines weakly or not at all."""
    fit = scene_of(result).fit
    if fit.model.mixing.predictors:
        return False
    two_chances = isinstance(fit.model.family, Binomial) and fit.model.k == 2 and bool(fit.model.is_free("p").all())
    return two_chances and (not fit.identifiable or fit.usage.n_observations <= _FEW_OBSERVATIONS)


def ridge(result: "Report | Fit") -> Figure:
    """The likelihood and plain EM's paths from several starts, over the posterior. Free weights are maximised out."""
    if not has_ridge(result):
        raise InputError(
            "a ridge is drawn for two binomial components without predictors, unidentified or with few observations"
        )
    scene = scene_of(result)
    fit = scene.fit
    figure, axes = panel(6.2, width=6.4)
    if (draws := scene.some_draws(_DRAWS)) is not None:
        x, y = fit.model.unpack(draws)["p"].T
        axes.scatter(x, y, 7, POSTERIOR, alpha=0.3, linewidths=0, label="posterior draws", rasterized=True, zorder=2)
    _draw_surface(axes, fit)
    for start in _starts(fit):
        _draw_path(axes, fit, fit.fitted_problem.climb(start, _PLAIN_EM).path, INK, "EM from other starts")
    _draw_path(axes, fit, fit.path or [fit.point], EM, "this fit")
    axes.plot([], [], "o", color=INK, markerfacecolor="white", label="start")
    first, second = (literal(quantity.label) for quantity in fit.model.quantities if quantity.name == "p")
    axes.set(xlabel=first, ylabel=second, xlim=(0, 1), ylim=(0, 1), aspect="equal")
    maximised = fit.model.is_free("weights").all()
    axes.set_title("Log-likelihood, at each point's best weights" if maximised else "Log-likelihood", fontsize=10)
    return with_legend(figure, 3)


def _draw_surface(axes: Axes, fit: Fit) -> None:
    surface = _surface(fit)
    shortfall = surface.max() - surface
    depth = _RIDGE_DEPTH * fit.usage.n_observations
    axes.contourf(_GRID, _GRID, shortfall, [-1, depth], colors=_RIDGE, alpha=0.6)
    axes.fill([], [], color=_RIDGE, alpha=0.6, label=f"within {depth:.2g} of the maximum")
    contours = axes.contour(_GRID, _GRID, shortfall, _CONTOURS, colors="#8b949e", linewidths=0.7)
    axes.clabel(contours, fmt="−%g", fontsize=8)


def _draw_path(axes: Axes, fit: Fit, path: list[Array], color: str, label: str) -> None:
    x, y = fit.model.unpack(np.array(path))["p"].T
    axes.plot(x, y, color=color, linewidth=1.3, marker="o", markevery=[-1], label=label, zorder=3)
    axes.plot(x[0], y[0], "o", color=color, markerfacecolor="white", zorder=3)


def _surface(fit: Fit) -> Array:
    """The log-likelihood, (second chance, first chance). It is concave in a free weight, which bisection finds."""
    data = fit.fitted_problem.in_memory
    logs = fit.model.family.block_log_density({"p": _GRID}, data.block())
    top = np.maximum(logs, logs[:, None])
    first = np.exp(logs - top)
    second = np.exp(logs[:, None] - top)
    weight, _ = fit.parameters["weights"]
    if fit.model.is_free("weights").all():
        weight = np.full((len(_GRID), len(_GRID), 1), 0.5)
        for halving in range(_HALVINGS):
            slope = ((first - second) / (weight * first + (1 - weight) * second)) @ data.multiplicities
            weight += np.sign(slope)[..., None] / 4 / 2**halving
    return (top + np.log(weight * first + (1 - weight) * second)) @ data.multiplicities


def _starts(fit: Fit) -> Array:
    """Points on the fit's side of the diagonal."""
    first, second = fit.parameters["p"]
    chances = _STARTS if first >= second else _STARTS[:, ::-1]
    return fit.model.normalise(fit.model.pack({"weights": np.full(chances.shape, 0.5), "p": chances}))
