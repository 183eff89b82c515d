"""Label switching, seen in the chains."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from comparisons.labels.account import Account, shown
from comparisons.reports.figures.canvas import INK, colour, component_label, literal, panels, thinned, with_legend
from em import Array, InputError, Quantity

if TYPE_CHECKING:
    from comparisons.verdict.report import Report

_DRAWS_A_CHAIN = 250  # about one for each pixel


def chains(report: "Report") -> Figure:
    """The chains end to end, before and after relabelling, in the parameter that best tells components apart."""
    if not (posterior := report.posterior):
        raise InputError("there are no chains to draw: the posterior was skipped")
    model = posterior.model
    relabelled = model.unpack(posterior.points)
    entries = {(quantity.name, quantity.index[1:]): quantity for quantity in model.quantities}
    quantity = max(entries.values(), key=lambda own: parting(_entry(relabelled, own)))
    component, *_ = quantity.index
    return before_and_after(
        _entry(posterior.sampled.chains.draws, quantity),
        _entry(relabelled, quantity),
        posterior.label_switching,
        quantity.label.replace(f"[{component + 1}]", ""),
        [component_label(c, model.k) or "" for c in range(model.k)],
    )


def before_and_after(raw: Array, relabelled: Array, account: Account, name: str, labels: Sequence[str]) -> Figure:
    """The draws of one entry are (chain, draw, K), and `labels` name the components."""
    n_chains = len(raw)
    stages = {
        f"As sampled: largest R-hat {shown(account.rhat_before)}": raw,
        f"Relabelled: largest R-hat {shown(account.rhat_after)}": relabelled,
    }
    figure, grid = panels(4.6, 2, sharex=True, sharey=True)
    for [axes], (title, draws) in zip(grid, stages.items(), strict=True):
        for c, label in enumerate(labels):
            values = thinned(draws[..., c].T, _DRAWS_A_CHAIN)
            x = np.linspace(0.52, 1.48, len(values))[:, None] + np.arange(n_chains)
            lines = axes.plot(x, values, color=colour(c), linewidth=0.7, alpha=0.85)
            lines[0].set_label(label)
        axes.set_title(title, loc="left", fontsize=10, color=INK)
        axes.set_xticks(range(1, n_chains + 1), [f"chain {i + 1}" for i in range(n_chains)])
        axes.margins(x=0.005)
    figure.supylabel(literal(name), fontsize=10)
    return with_legend(figure)


def _entry(draws: dict[str, Array], quantity: Quantity) -> Array:
    """The quantity in every component, (chain, draw, K)."""
    return replace(quantity, index=quantity.index[1:]).of(draws)


def parting(draws: Array) -> float:
    """How well an entry, (chain, draw, K), tells the components apart."""
    spread = draws.std((0, 1)).sum()
    return np.ptp(draws.mean((0, 1))) / spread if spread else 0.0
