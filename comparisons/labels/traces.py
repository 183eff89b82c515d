"""Relabelling the trace of a mixture model that someone else wrote."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
import xarray as xr

from comparisons.labels.alignment import Alignment, align
from comparisons.labels.candidates import candidates
from comparisons.labels.layout import Layout, drawn, find_layout
from comparisons.labels.observed import parameter_draws, responsibilities_of, stored
from comparisons.labels.report import TraceReport
from comparisons.labels.rewriting import labels_of, posterior_groups, rewrite
from em.errors import InputError
from em.families.base import Family


@dataclass(frozen=True)
class Relabelled:
    """The new tree, with every group of the old; `permutations` is (chain, draw, K), as in `Alignment`."""

    trace: xr.DataTree
    report: TraceReport
    permutations: np.ndarray


def relabel(
    trace: xr.DataTree | str | PathLike[str],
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
) -> Relabelled:
    """Give the draws of a DataTree or netCDF file one labelling. The input is not changed.

    Names come as a list, or as text with commas.

    variables: those with one entry per component, each NAME or NAME:DIM.
    dim: component dimensions; every variable that has one is permuted along it.
    groups: lists of variables, one for each component, such as ["chol0", "chol1"].
    allocations: variables that hold labels, counted from `first_label`.
    family, parameters: an `em` family, and for each of its parameters a variable or a number. They enable Stephens'
        method on `observed`, which is an array or a name, by default the only observed variable.
    method: "stephens" by default when there are parameters, else "pivot".
    order_by: a variable by whose mean the components are numbered; the method "order" sorts each draw by it.
    """
    tree = trace if isinstance(trace, xr.DataTree) else read_trace(trace)
    datasets = posterior_groups(tree)
    posterior, parameters = datasets["posterior"], parameters or {}
    variables, dims, grouped = _names(variables), _names(dim), [_names(group) for group in groups]
    if not (variables or dims or grouped):
        variables = [name for name in parameters.values() if isinstance(name, str) and drawn(posterior, name).ndim > 2]
        if not variables:
            raise InputError(candidates(posterior, "TRACE" if isinstance(trace, xr.DataTree) else trace))
    if (family is None) != (not parameters):
        raise InputError("a family and its parameters must be given together")
    layout = find_layout(datasets, variables, dims, grouped, _names(allocations), first_label)
    sources = {name: name for name in layout.parameters} | {str(source): source for source in parameters.values()}
    draws = {key: parameter_draws(posterior, layout, source) for key, source in sources.items()}
    responsibilities = None
    if family is not None:
        x = stored(tree, observed) if observed is None or isinstance(observed, str) else np.asarray(observed)
        responsibilities = responsibilities_of(x, family, {role: str(source) for role, source in parameters.items()})
    method = method or ("stephens" if parameters else "pivot")
    if method == "stephens" and not parameters:
        raise InputError("Stephens' method needs the family, and which variable is which of its parameters")
    labels = [labels_of(drawn(posterior, name), layout) for name in layout.allocations if name in posterior]
    keys = None if order_by is None else _sort_keys(posterior, layout, order_by)
    alignment = align(
        _finite(draws),
        method=method,
        responsibilities=responsibilities,
        allocations=np.concatenate(labels, axis=2) if labels else None,
        order_by=keys,
    )
    if keys is not None:
        alignment = _numbered_by(alignment, keys)
    new_tree, reports, untouched = rewrite(tree, layout, alignment.permutations)
    return Relabelled(new_tree, TraceReport(alignment.account, reports, untouched), alignment.permutations)


def read_trace(path: str | PathLike[str]) -> xr.DataTree:
    """Load a netCDF file into memory, and close it."""
    if not Path(path).is_file():
        raise InputError(f"there is no file {path}")
    try:
        return xr.load_datatree(Path(path), engine="h5netcdf")
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path} as a netCDF trace: {error}") from error


def _names(names: str | Sequence[str]) -> list[str]:
    return [name.strip() for name in names.split(",") if name.strip()] if isinstance(names, str) else list(names)


def _finite(draws: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    for name, values in draws.items():
        if not np.isfinite(values).all():
            raise InputError(f"{name!r} has draws that are missing or infinite")
    return draws


def _sort_keys(posterior: xr.Dataset, layout: Layout, name: str) -> np.ndarray:
    """(chain, draw, K): the variable's first entry for each component."""
    values = layout.components(posterior, name)
    if values is None:
        raise InputError(f"components cannot be ordered by {name!r}, which is not named as one per component")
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
