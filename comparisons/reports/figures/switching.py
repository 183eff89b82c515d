"""Label switching, seen in the chains."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from comparisons.labels.account import shown
from comparisons.reports.figures.canvas import INK, colour, component_label, literal, panels, thinned, with_legend
from em import Array, InputError, Model, Quantity

if TYPE_CHECKING:
    from comparisons.verdict.report import Report

_DRAWS_A_CHAIN = 250  # about one for each pixel


def chains(report: "Report") -> Figure:
    """The chains end to end, before and after relabelling, in the parameter that best tells components apart."""
    if not (posterior := report.posterior):
        raise InputError("there are no chains to draw: the posterior was skipped")
    model = posterior.model
    account = posterior.label_switching
    quantity = _most_telling(model, posterior.points)
    n_chains = len(posterior.points)
    stages = {
        f"As sampled: largest R-hat {shown(account.rhat_before)}": posterior.sampled.raw,
        f"Relabelled: largest R-hat {shown(account.rhat_after)}": model.unpack(posterior.points),
    }
    figure, grid = panels(4.6, 2, sharex=True, sharey=True)
    for [axes], (title, draws) in zip(grid, stages.items(), strict=True):
        for c in range(model.k):
            values = thinned(_entry(draws, quantity)[..., c].T, _DRAWS_A_CHAIN)
            x = np.linspace(0.52, 1.48, len(values))[:, None] + np.arange(n_chains)
            lines = axes.plot(x, values, color=colour(c), linewidth=0.7, alpha=0.85)
            lines[0].set_label(component_label(c, model.k) or "")
        axes.set_title(title, loc="left", fontsize=10, color=INK)
        axes.set_xticks(range(1, n_chains + 1), [f"chain {i + 1}" for i in range(n_chains)])
        axes.margins(x=0.005)
    component, *_ = quantity.index
    figure.supylabel(literal(quantity.label.replace(f"[{component + 1}]", "")), fontsize=10)
    return with_legend(figure)


def _entry(draws: dict[str, Array], quantity: Quantity) -> Array:
    """The quantity in every component, (chain, draw, K)."""
    return replace(quantity, index=quantity.index[1:]).of(draws)


def _most_telling(model: Model, points: Array) -> Quantity:
    draws = model.unpack(points)

    def parting(quantity: Quantity) -> float:
        values = _entry(draws, quantity)
        spread = values.std((0, 1)).sum()
        return np.ptp(values.mean((0, 1))) / spread if spread else 0.0

    return max({(q.name, q.index[1:]): q for q in model.quantities}.values(), key=parting)
