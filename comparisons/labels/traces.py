"""Relabelling the trace of a mixture model that someone else wrote."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from comparisons.labels.alignment import Alignment, align
from comparisons.labels.faults import faults_of_parameters, misread_matrices
from comparisons.labels.layout import Layout, drawn, find_layout
from comparisons.labels.loading import Trace, as_tree
from comparisons.labels.observed import ObservedModel, stored
from comparisons.labels.readings import listing
from comparisons.labels.report import Relabelled, TraceReport
from comparisons.labels.rewriting import labels_of, posterior_groups, rewrite
from comparisons.labels.spread import widens
from comparisons.labels.sticks import stick_fractions
from comparisons.model_errors import as_input_errors
from em import Family, Gaussian, InputError, unknown
from em.phrases import option

_WITH_A_MODEL = ("stephens", "ecr", "pivot")


@np.errstate(under="ignore")
def relabel(
    trace: Trace,
    variables: str | Sequence[str] = (),
    *,
    dim: str | Sequence[str] = (),
    groups: Sequence[str | Sequence[str]] = (),
    allocations: str | Sequence[str] = (),
    first_label: int = 0,
    family: Family | None = None,
    parameters: Mapping[str, str | float] | None = None,
    observed: str | np.ndarray | None = None,
    method: str | None = None,
    order_by: str | None = None,
    model: Any = None,
) -> Relabelled:
    """Give the draws of a DataTree, Dataset or netCDF file one labelling, and check the result.

    The input is not changed. Names come as a list, or as text with commas.

    variables: those with one entry per component, each NAME or NAME:DIM.
    dim: component dimensions; every variable that has one is permuted along it.
    groups: lists of variables, one for each component, such as ["chol0", "chol1"].
    allocations: variables that hold labels, counted from `first_label`.
    family, parameters: an `em` family, Gaussian by default, and for each of its parameters a variable or a number.
        They enable Stephens' method on `observed`, which is an array or a name, by default the only observed variable.
    method: "stephens" by default when there are parameters, else "pivot".
    order_by: a variable by whose mean the components are numbered; the method "order" sorts each draw by it.
    model: the `pm.Model` that was sampled, which takes the place of every option but `method`.
    """
    tree = as_tree(trace)
    if model is not None:
        named = variables or dim or groups or allocations or first_label or parameters or order_by
        if named or family is not None or observed is not None:
            raise InputError("a model says what belongs to each component; give it with no other option but `method`")
        return _with_model(tree, model, method or "stephens")
    datasets = posterior_groups(tree)
    posterior = datasets["posterior"]
    parameters = parameters or {}
    variables = _names(variables)
    dims = _names(dim)
    grouped = [_names(group) for group in groups]
    if not (variables or dims or grouped):
        variables = [name for name in parameters.values() if isinstance(name, str) and drawn(posterior, name).ndim > 2]
        if not variables:
            raise InputError(listing(posterior))
    if family is not None and not parameters:
        raise InputError(f"a family needs {option('parameters')}, to say which variable is which of its parameters")
    method = method or ("stephens" if parameters else "pivot")
    if method == "stephens" and not parameters:
        raise InputError("Stephens' method needs the family, and which variable is which of its parameters")
    layout = find_layout(datasets, variables, dims, grouped, _names(allocations), first_label)
    known = None
    if parameters:
        x = stored(tree, observed) if observed is None or isinstance(observed, str) else np.asarray(observed)
        known = ObservedModel(x, family or Gaussian("full"), parameters)
    return _relabelled(tree, layout, known, method, order_by)


def _with_model(tree: xr.DataTree, model: Any, method: str) -> Relabelled:
    # Imported here because they load PyMC, which no other way of relabelling needs.
    from bayes import UserModel
    from comparisons.labels.modelled import relabelling

    if method not in _WITH_A_MODEL:
        raise unknown("method for a model called", method, _WITH_A_MODEL)
    with as_input_errors():
        return relabelling.relabel(tree, UserModel(model), method)


def _relabelled(
    tree: xr.DataTree, layout: Layout, model: ObservedModel | None, method: str, order_by: str | None
) -> Relabelled:
    posterior = tree["posterior"].to_dataset()
    draws = _finite({name: layout.components(posterior, name) for name in layout.parameters})
    fractions = stick_fractions(posterior, layout, draws)
    misleading = fractions + misread_matrices(posterior, layout, draws)
    draws = {name: values for name, values in draws.items() if name not in misleading} or draws
    labels = [labels_of(drawn(posterior, name), layout) for name in layout.allocations if name in posterior]
    keys = None if order_by is None else _sort_keys(posterior, layout, order_by)
    alignment = align(
        draws | _finite(model.draws(posterior, layout)) if model else draws,
        method=method,
        responsibilities=model.responsibilities if model else None,
        allocations=np.concatenate(labels, axis=2) if labels else None,
        order_by=keys,
        keep_overlap=True,
    )
    if keys is not None:
        alignment = _numbered_by(alignment, keys)
    permutations = alignment.permutations
    moved = (permutations != np.arange(layout.k)).any(axis=2)
    faults = faults_of_parameters(draws, permutations, fractions)
    new_tree, reports, untouched = rewrite(tree, layout, permutations, faults)
    relabelled = new_tree["posterior"].to_dataset()
    report = TraceReport(
        alignment.account,
        reports,
        untouched,
        widened=[name for name, values in draws.items() if widens(values, permutations)],
        likelihood_changed=model is not None and model.likelihood_changed(posterior, relabelled, layout, moved),
        overlap_share=alignment.overlap_share,
    )
    return Relabelled(new_tree, report, permutations)


def _names(names: str | Sequence[str]) -> list[str]:
    return [name.strip() for name in names.split(",") if name.strip()] if isinstance(names, str) else list(names)


def _finite(draws: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    for name, values in draws.items():
        if not np.isfinite(values).all():
            raise InputError(f"{name!r} has draws that are missing or infinite")
    return draws


def _sort_keys(posterior: xr.Dataset, layout: Layout, name: str) -> np.ndarray:
    """(chain, draw, K): the variable's first entry for each component."""
    if not layout.per_component(posterior, name):
        raise InputError(f"components cannot be ordered by {name!r}, which is not named as one per component")
    values = layout.components(posterior, name)
    return values.reshape(*values.shape[:3], -1)[..., 0]


def _numbered_by(alignment: Alignment, keys: np.ndarray) -> Alignment:
    """Renumber all draws alike, so that the mean of the relabelled keys ascends."""
    order = np.take_along_axis(keys, alignment.permutations, axis=2).mean(axis=(0, 1)).argsort(kind="stable")
    labellings = np.array(alignment.account.chain_labellings)[:, order].tolist()
    return replace(
        alignment,
        permutations=alignment.permutations[..., order],
        draws={name: values[:, :, order] for name, values in alignment.draws.items()},
        account=replace(alignment.account, chain_labellings=labellings),
    )
