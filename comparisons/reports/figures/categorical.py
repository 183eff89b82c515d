"""Latent classes or bags: the chance of each level or colour, in the data and in each class."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import FigureBase

from comparisons.reports.figures.canvas import DATA, EM, POSTERIOR, largest, literal, panels_on
from comparisons.reports.figures.scene import Scene, interval, line_style, marker
from em import Array, Data, Family, Multinomial

_MOST_LEVELS = 30  # bars that fit one panel
_MOST_CLASSES = 6  # panels that fit side by side


class _Level(NamedTuple):
    label: str
    parameter: str
    code: int
    share: float
    """Of its column's answers."""


def classes(scene: Scene, figure: FigureBase) -> float:
    """Of many, the heaviest classes and the levels on which classes differ most."""
    weights = scene.fit.parameters["weights"]
    every_level = _levels(scene.family, scene.data)
    differences = np.ptp(_chances(scene, scene.fit.point, every_level), axis=0)
    levels = [every_level[i] for i in largest(differences, _MOST_LEVELS)]
    heaviest = largest(weights, _MOST_CLASSES)
    fitted = _chances(scene, scene.fit.point, levels)
    y = np.arange(len(levels))

    [[whole, *by_class]] = panels_on(figure, 1, 1 + len(heaviest), sharex=True, sharey=True)
    whole.barh(y, [level.share for level in levels], color=DATA, label="data")
    whole.set_title("all rows", fontsize=9)
    for axes, c in zip(by_class, heaviest, strict=True):
        axes.barh(y, fitted[c], color=EM, alpha=0.55, label=scene.name)
        if scene.draws is not None:
            lower, upper = interval(_chances(scene, scene.draws, levels)[:, c])
            axes.hlines(y, lower, upper, POSTERIOR, linewidth=2, label="95% posterior interval")
        for name, point in scene.others.items():
            axes.plot(_chances(scene, point, levels)[c], y, marker=marker(name), **line_style(name) | {"linestyle": ""})
        axes.set_title(f"class {c + 1} ({weights[c]:.0%})", fontsize=9)
    whole.set_yticks(y, [literal(level.label) for level in levels])
    whole.set(xlim=(0, 1.02), ylim=(len(levels) - 0.4, -0.6), xticks=[0, 0.5, 1], xticklabels=["0", "0.5", "1"])
    if len(levels) < len(every_level) or len(heaviest) < scene.k:
        figure.suptitle(f"{len(levels)} of {len(every_level)} levels, {len(heaviest)} of {scene.k} classes", fontsize=9)
    return 1.5 + 0.24 * len(levels)


def _levels(family: Family, data: Data) -> list[_Level]:
    """Those that reports list."""
    found = []
    if isinstance(family, Multinomial):
        tally = data.values[: len(family.columns)] @ data.multiplicities
        return [_Level(colour, "probs", code, tally[code] / tally.sum()) for code, colour in enumerate(family.columns)]
    for parameter, codes in zip(family.parameters, data.values, strict=True):
        answered = np.isfinite(codes)
        tally = np.bincount(codes[answered].astype(int), data.multiplicities[answered], parameter.size)
        for (code,), label in parameter.reported.items():
            found.append(_Level(label.removesuffix("[{k}]"), parameter.name, code, tally[code] / tally.sum()))
    return found


def _chances(scene: Scene, points: Array, levels: list[_Level]) -> Array:
    """(..., K, levels)."""
    parameters = scene.parameters(points)
    return np.stack([parameters[level.parameter][..., level.code] for level in levels], axis=-1)
