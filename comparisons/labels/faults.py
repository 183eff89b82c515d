"""What can still be wrong with a variable after relabelling, in a few words for the report."""

from collections.abc import Collection, Mapping

import numpy as np
import xarray as xr

from comparisons.labels.account import RHAT_LIMIT
from comparisons.labels.dependence import depends_on_labelling
from comparisons.labels.diagnostics import worst_rhat
from comparisons.labels.layout import Layout, drawn
from comparisons.labels.permutations import inverse, permute, reorder, switches
from comparisons.labels.series import plain_permutations
from comparisons.labels.spread import narrowest_axes, widens

_DEPENDENT = "depends on the labelling"
_SCREENED_DRAWS = 300  # of each chain; switching that widens a parameter shows in any even sample
_LABEL_FREE = ("sample_stats", "log_likelihood")


def misread_matrices(posterior: xr.Dataset, layout: Layout, draws: Mapping[str, np.ndarray]) -> list[str]:
    """The square `draws` whose components lie along other axes than were named, going by the rest's labels."""
    squares = [name for name in draws if _is_square(drawn(posterior, name), layout)]
    others = {name: values for name, values in draws.items() if name not in squares}
    if not (squares and others):
        return []
    permutations = plain_permutations(others)
    return [name for name in squares if _better_axes(drawn(posterior, name), layout, permutations)]


def faults_of_parameters(
    draws: Mapping[str, np.ndarray], permutations: np.ndarray, fractions: Collection[str]
) -> dict[str, str]:
    """Of the draws that were matched, those that the others outvoted; and the fractions, if anything moved."""
    relabelled = permute(draws, permutations) if len(draws) > 1 else {}
    outvoted = [name for name, values in relabelled.items() if _still_switch(values)]
    faults = dict.fromkeys(outvoted, "still switches, since the parameters disagree on the labels")
    if (permutations != np.arange(permutations.shape[2])).any():
        faults |= dict.fromkeys(fractions, "stick-breaking fractions, which depend on the labelling")
    return faults


def fault_of_kept(path: str, variable: xr.DataArray, layout: Layout, permutations: np.ndarray | None) -> str:
    """Why a kept variable cannot be trusted, or nothing."""
    if permutations is None:
        labelled = layout.axes(variable) or variable.name in (*layout.allocations, *sum(layout.groups, ()))
        return "its draws are not among the posterior's" if labelled else ""
    dependent = path not in _LABEL_FREE and depends_on_labelling(variable.to_numpy(), permutations)
    return _DEPENDENT if dependent else ""


def fault_of_permuted(variable: xr.DataArray, values: np.ndarray, layout: Layout, permutations: np.ndarray) -> str:
    """Why `values`, the relabelled variable, still depend on the labelling, or nothing.

    Chains that differ may sit in different modes. So labels are blamed only where another reading of the variable
    does better, or where it changes with the labels inside a chain.
    """
    if axes := _better_axes(variable, layout, permutations):
        return f"its components lie along {' and '.join(axes)}"
    if len(axes_of_labels := layout.axes(variable)) > 1:
        diagonal = values.diagonal(0, *variable.get_axis_num(axes_of_labels[:2]))
        if worst_rhat(values) > RHAT_LIMIT >= worst_rhat(diagonal):
            return "the chains differ off its diagonal, which may not tell the components apart"
    first_label_unused = variable.name in layout.allocations and variable.min() > layout.first_label
    if first_label_unused and depends_on_labelling(values, permutations):
        return f"{_DEPENDENT}; do its labels count from {layout.first_label + 1}?"
    switched = any(switches(permutations))
    return _DEPENDENT if switched and depends_on_labelling(values, permutations, within_chains=True) else ""


def _still_switch(values: np.ndarray) -> bool:
    """Whether values (chain, draw, K, ...) are wider as they are than in a labelling of their own."""
    values = values[:, :: max(1, values.shape[1] // _SCREENED_DRAWS)]
    own = plain_permutations({"values": values})
    return widens(reorder(values, own), inverse(own))


def _is_square(variable: xr.DataArray, layout: Layout) -> bool:
    return bool(layout.axes(variable)) and variable.shape[2:].count(layout.k) > 1


def _better_axes(variable: xr.DataArray, layout: Layout, permutations: np.ndarray) -> tuple[str, ...]:
    """The axes along which a square variable comes out narrower than along those named, if there are any."""
    if not _is_square(variable, layout):
        return ()
    narrowest = narrowest_axes(variable, permutations)
    return () if set(layout.axes(variable)) in map(set, narrowest) else narrowest[0]
