"""Latent classes or bags: the chance of each level or colour, in the data and in each class."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from comparisons.reports.figures.canvas import DATA, EM, POSTERIOR, literal, panels
from comparisons.reports.figures.scene import Scene, interval, line_style, marker
from em import Array, Fit, Model, Multinomial

_MOST_LEVELS = 30  # bars that fit one panel
_MOST_CLASSES = 6  # panels that fit side by side


class _Level(NamedTuple):
    label: str
    parameter: str
    code: int
    share: float
    """Of its column's answers."""


def classes(scene: Scene) -> Figure:
    """Of many, the heaviest classes and the levels on which classes differ most."""
    model = scene.fit.model
    weights = model.unpack(scene.fit.point)["weights"]
    every_level = _levels(scene.fit)
    differences = np.ptp(_chances(model, scene.fit.point, every_level), axis=0)
    levels = [every_level[i] for i in _largest(differences, _MOST_LEVELS)]
    heaviest = _largest(weights, _MOST_CLASSES)
    fitted = _chances(model, scene.fit.point, levels)
    y = np.arange(len(levels))

    figure, [[whole, *by_class]] = panels(1.5 + 0.24 * len(levels), 1, 1 + len(heaviest), sharex=True, sharey=True)
    whole.barh(y, [level.share for level in levels], color=DATA, label="data")
    whole.set_title("all rows", fontsize=9)
    for axes, c in zip(by_class, heaviest, strict=True):
        axes.barh(y, fitted[c], color=EM, alpha=0.55, label=scene.name)
        if scene.draws is not None:
            lower, upper = interval(_chances(model, scene.draws, levels)[:, c])
            axes.hlines(y, lower, upper, POSTERIOR, linewidth=2, label="95% posterior interval")
        for name, point in scene.others.items():
            axes.plot(_chances(model, point, levels)[c], y, marker=marker(name), **line_style(name) | {"linestyle": ""})
        axes.set_title(f"class {c + 1} ({weights[c]:.0%})", fontsize=9)
    whole.set_yticks(y, [literal(level.label) for level in levels])
    whole.set(xlim=(0, 1.02), ylim=(len(levels) - 0.4, -0.6), xticks=[0, 0.5, 1], xticklabels=["0", "0.5", "1"])
    if len(levels) < len(every_level) or len(heaviest) < model.k:
        figure.suptitle(f"{len(levels)} of {len(every_level)} levels, {len(heaviest)} of {model.k} classes", fontsize=9)
    return figure


def _levels(fit: Fit) -> list[_Level]:
    """Those that reports list."""
    data = fit.fitted_problem.in_memory
    family, found = fit.model.family, []
    if isinstance(family, Multinomial):
        tally = data.values[: len(family.columns)] @ data.multiplicities
        return [_Level(colour, "probs", code, tally[code] / tally.sum()) for code, colour in enumerate(family.columns)]
    for parameter, codes in zip(family.parameters, data.values, strict=True):
        answered = np.isfinite(codes)
        tally = np.bincount(codes[answered].astype(int), data.multiplicities[answered], parameter.size)
        for (code,), label in parameter.reported.items():
            found.append(_Level(label.removesuffix("[{k}]"), parameter.name, code, tally[code] / tally.sum()))
    return found


def _chances(model: Model, points: Array, levels: list[_Level]) -> Array:
    """(..., K, levels)."""
    parameters = model.unpack(points)
    return np.stack([parameters[level.parameter][..., level.code] for level in levels], axis=-1)


def _largest(values: Array, most: int) -> list[int]:
    """Their indices, in their own order."""
    return sorted(np.argsort(-values, kind="stable")[:most].tolist())
