"""Carrying one set of permutations through every group of a tree."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from comparisons.labels.diagnostics import finite, worst_rhat
from comparisons.labels.faults import fault_of_kept, fault_of_permuted
from comparisons.labels.layout import SAMPLE, Layout, sampled, stacked
from comparisons.labels.permutations import inverse, reorder, reorder_axes
from comparisons.labels.report import VariableReport
from em import InputError
from em.phrases import option

type Changes = dict[str, tuple[np.ndarray, str]]
"""The new values (chain, draw, ...) of each variable of a group that moves, and a note on how."""

_LOG_DENSITIES = ("log_prior", "log_likelihood")  # these reuse an allocation's name for something that is no label


def posterior_groups(tree: xr.DataTree) -> dict[str, xr.Dataset]:
    """The groups whose draws are the posterior's. Prior and warm-up draws are numbered alike but are others."""
    datasets = {node.path[1:]: node.to_dataset() for node in tree.subtree}
    if "posterior" not in datasets or not sampled(datasets["posterior"]):
        raise InputError("the trace has no group 'posterior' with the dimensions 'chain' and 'draw'")
    return {
        path: dataset
        for path, dataset in datasets.items()
        if sampled(dataset) and "warmup" not in path and ("prior" not in path or path == "log_prior")
    }


def rewrite(
    tree: xr.DataTree,
    layout: Layout,
    permutations: np.ndarray,
    faults: Mapping[str, str],
    computed: Mapping[str, Changes] | None = None,
) -> tuple[xr.DataTree, list[VariableReport], list[str]]:
    """The new tree, what became of each variable, and the groups that did not change.

    `faults` says what is already known to be wrong with variables: by name in the posterior, else as "group/name".
    `computed` holds each group's changes, where a model gives them in place of the layout.
    """
    result = tree.copy()
    reports = []
    touched = set()
    datasets = posterior_groups(tree)
    for path in sorted(datasets, key=lambda path: path != "posterior"):
        dataset = datasets[path]
        own = select(permutations, datasets["posterior"], dataset)
        changes = {} if own is None else _changes(path, dataset, layout, own)
        if computed:
            changes |= computed[path]
        for name, variable in sampled(dataset).items():
            fault = faults.get(name if path == "posterior" else f"{path}/{name}", "")
            if name in changes:
                values, how = changes[name]
                result[path][name] = variable.copy(data=values).transpose(*dataset[name].dims).variable
                touched.add(path)
                if path == "posterior" and not fault:
                    fault = fault_of_permuted(variable, values, layout, permutations)
                before = finite(worst_rhat(variable.to_numpy()))
                after = finite(worst_rhat(values))
                note = f"{how}; {fault}" if fault else how
                reports.append(VariableReport(name, path, "permuted", note, before, after, bool(fault)))
            elif (fault := fault or fault_of_kept(path, variable, layout, own)) or path == "posterior":
                rhat = finite(worst_rhat(variable.to_numpy()))
                reports.append(VariableReport(name, path, "kept", fault, rhat, rhat, bool(fault)))
    return result, reports, [node.path[1:] for node in tree.descendants if node.path[1:] not in touched]


def labels_of(variable: xr.DataArray, layout: Layout) -> np.ndarray:
    """An allocation variable as (chain, draw, rows), counted from 0."""
    labels = variable.to_numpy().reshape(*variable.shape[:2], -1)
    allowed = layout.first_label + np.arange(layout.k)
    if not np.isin(labels, allowed).all():
        raise InputError(
            f"the allocation {variable.name!r} must hold whole numbers from {allowed[0]} to {allowed[-1]}, but runs "
            f"from {labels.min()} to {labels.max()}. Is the first label {layout.first_label}? "
            f"Set it with {option('first_label')}"
        )
    return labels.astype(np.intp) - layout.first_label


def select(values: np.ndarray, posterior: xr.Dataset, dataset: xr.Dataset) -> np.ndarray | None:
    """Values (chain, draw, ...) at a group's draws, which may be a thinned set; None if the posterior lacks some."""
    for axis, dim in enumerate(SAMPLE):
        known = posterior.get_index(dim)
        wanted = dataset.get_index(dim)
        if not known.equals(wanted):
            if not known.is_unique or not wanted.isin(known).all():
                return None
            values = values.take(known.get_indexer(wanted), axis=axis)
    return values


def _changes(path: str, dataset: xr.Dataset, layout: Layout, permutations: np.ndarray) -> Changes:
    changes = {}
    variables = sampled(dataset)
    for name, variable in variables.items():
        values = variable.to_numpy()
        notes = []
        if name in layout.allocations and path not in _LOG_DENSITIES:
            labels = np.take_along_axis(inverse(permutations), labels_of(variable, layout), axis=2)
            values = (labels + layout.first_label).reshape(values.shape).astype(values.dtype)
            notes.append("labels renamed")
        for dim in layout.axes(variable):
            values = reorder_axes(values, permutations, [variable.get_axis_num(dim)])
            notes.append(f"along {dim}")
        if notes:
            changes[name] = values, ", ".join(notes)
    for group in layout.groups:
        if set(group) <= set(variables):
            moved = reorder(stacked(dataset, group), permutations)
            changes |= {name: (moved[:, :, k], f"among {', '.join(group)}") for k, name in enumerate(group)}
    return changes
