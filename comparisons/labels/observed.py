"""Membership probabilities of a trace's observed data, once the user has said which variable is which parameter."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

import em
from comparisons.labels.layout import Layout, drawn
from comparisons.labels.memberships import Responsibilities
from em.errors import InputError, unknown
from em.families.base import Family


def stored(tree: xr.DataTree, name: str | None) -> np.ndarray:
    """A variable of the observed or constant data; with no name, the only observed one."""
    observed, constant = (
        {str(key): value for key, value in tree[group].data_vars.items()} if group in tree.children else {}
        for group in ("observed_data", "constant_data")
    )
    if name is None and len(observed) != 1:
        raise InputError(f"say which variable holds the observed data; the trace has {list(observed) or 'none'}")
    known = constant | observed
    if name is not None and name not in known:
        raise unknown("observed or constant variable", name, known)
    return known[name or next(iter(observed))].to_numpy()


def parameter_draws(posterior: xr.Dataset, layout: Layout, source: str | float) -> np.ndarray:
    """One parameter as (chain, draw, K, ...). A number, or a variable that components share, is repeated."""
    shape = (posterior.sizes["chain"], posterior.sizes["draw"], layout.k)
    if not isinstance(source, str):
        return np.full(shape, float(source))
    values = layout.components(posterior, source)
    return drawn(posterior, source).to_numpy()[:, :, None].repeat(layout.k, axis=2) if values is None else values


def responsibilities_of(x: np.ndarray, family: Family, keys: Mapping[str, str]) -> Responsibilities:
    """The function that `align` wants; `keys` says under which name it finds each parameter's draws."""
    columns = 1 if x.ndim == 1 else x.shape[1]
    if isinstance(family, em.Gaussian) and {"sds", "variances"} & set(keys):
        family = em.Gaussian("diag")

    def responsibilities(draws: Mapping[str, np.ndarray]) -> np.ndarray:
        parameters = {role: _expanded(role, draws[key], columns) for role, key in keys.items()}
        size = next(iter(draws.values())).shape[:2]
        parameters.setdefault("weights", np.full(size, 1 / size[1]))
        return np.swapaxes(em.e_step(x, family, parameters), 1, 2)

    return responsibilities


def _expanded(role: str, values: np.ndarray, columns: int) -> np.ndarray:
    """Undo PyMC's shorthands for several columns: a packed Cholesky factor, and one scale for all columns."""
    if columns == 1:
        return values
    if role == "cholesky" and values.shape[2:] == (columns * (columns + 1) // 2,):
        factors = np.zeros((*values.shape[:2], columns, columns))
        factors[:, :, *np.tril_indices(columns)] = values
        return factors
    if role in ("sds", "variances") and values.ndim == 2:
        return values[..., None].repeat(columns, axis=2)
    return values
