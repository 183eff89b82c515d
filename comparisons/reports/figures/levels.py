"""Latent classes: the chance of each level, in the data and in each class."""

import numpy as np
from matplotlib.figure import Figure

from comparisons.reports.figures.canvas import DATA, EM, POSTERIOR, literal, panels
from comparisons.reports.figures.scene import Scene, interval, line_style, marker

_MOST_LEVELS, _MOST_CLASSES = 30, 6


def classes(scene: Scene) -> Figure:
    """Of many, the heaviest classes and the levels on which classes differ most."""
    model, point = scene.fit.model, scene.fit.point
    labels, places, shares = map(np.array, zip(*_levels(scene), strict=True))
    kept = np.sort(np.argsort(-np.ptp(point[:, places], axis=0), kind="stable")[:_MOST_LEVELS])
    heaviest = np.sort(np.argsort(-point[:, 0], kind="stable")[:_MOST_CLASSES])
    figure, [row] = panels(1.5 + 0.24 * len(kept), 1, 1 + len(heaviest), sharex=True, sharey=True)
    y, places = np.arange(len(kept)), places[kept]
    row[0].barh(y, shares[kept], color=DATA, label="data")
    row[0].set_title("all rows", fontsize=9)
    for axes, c in zip(row[1:], heaviest, strict=True):
        axes.barh(y, point[c, places], color=EM, alpha=0.55, label=scene.name)
        if scene.draws is not None:
            lower, upper = interval(scene.draws[:, c, places])
            axes.hlines(y, lower, upper, POSTERIOR, linewidth=2, label="95% posterior interval")
        for name, other in scene.others.items():
            axes.plot(other[c, places], y, marker=marker(name), **line_style(name) | {"linestyle": ""})
        axes.set_title(f"class {c + 1} ({point[c, 0]:.0%})", fontsize=9)
    row[0].set_yticks(y, map(literal, labels[kept]))
    row[0].set(xlim=(0, 1.02), ylim=(len(kept) - 0.4, -0.6), xticks=[0, 0.5, 1], xticklabels=["0", "0.5", "1"])
    if len(kept) < len(labels) or len(heaviest) < model.k:
        figure.suptitle(f"{len(kept)} of {len(labels)} levels, {len(heaviest)} of {model.k} classes", fontsize=9)
    return figure


def _levels(scene: Scene) -> list[tuple[str, int, float]]:
    """Each reported level's label, its place in a point, and its share of the column's answers."""
    model, data, found = scene.fit.model, scene.fit.fitted_problem.in_memory, []
    for parameter, codes in zip(model.family.layout, data.values, strict=True):
        answered, first = np.isfinite(codes), model.slices[parameter.name].start
        tally = np.bincount(codes[answered].astype(int), data.multiplicities[answered], parameter.shape[0])
        for (i,), label in (parameter.cells or {}).items():
            found.append((label.removesuffix("[{k}]"), first + i, tally[i] / tally.sum()))
    return found
