"""Draws as an ArviZ DataTree with named dimensions."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray

from bayes.arrays import Array, Axes, Named

_LEAD = ("chain", "draw")


def to_datatree(draws: Named, statistics: Named, axes: Axes, attributes: Mapping[str, Any]) -> xarray.DataTree:
    """The groups `posterior` and `sample_stats`. Components are counted from 1."""
    chains, length, k = draws["weights"].shape
    lead = {"chain": np.arange(chains), "draw": np.arange(length)}
    coordinates = lead | {"component": np.arange(1, k + 1)}
    coordinates |= {stored_name(axis): np.array(labels) for own in axes.values() for axis, labels in own.items()}
    posterior = {}
    for name, value in draws.items():
        dims = (*lead, "component", *map(stored_name, axes.get(name, ())))
        posterior[stored_name(name)] = dims, value
    return _tree(xarray.Dataset(posterior, coordinates, dict(attributes)), statistics)


def model_datatree(
    draws: Named,
    statistics: Named,
    labels: Callable[[str], Mapping[str, Sequence[object] | None]],
    attributes: Mapping[str, Any],
) -> xarray.DataTree:
    """The same for a user's model, with the axes of each variable as PyMC names and labels them."""
    posterior = xarray.Dataset({name: ((*_LEAD, *labels(name)), value) for name, value in draws.items()})
    named = {dim: list(own) for name in draws for dim, own in labels(name).items() if own is not None}
    numbered = {dim: np.arange(length) for dim, length in posterior.sizes.items()}
    return _tree(posterior.assign_coords(numbered | named).assign_attrs(attributes), statistics)


def with_log_likelihood(trace: xarray.DataTree, name: str, values: Array) -> xarray.DataTree:
    """With the group `log_likelihood`, from (chain, draw, observation)."""
    coordinates = {dim: trace["posterior"][dim] for dim in _LEAD} | {"observation": np.arange(values.shape[-1])}
    group = xarray.Dataset({stored_name(name): ((*_LEAD, "observation"), values)}, coordinates)
    return trace.assign(log_likelihood=xarray.DataTree(group))


def _tree(posterior: xarray.Dataset, statistics: Named) -> xarray.DataTree:
    lead = {dim: posterior[dim] for dim in _LEAD}
    sample_stats = xarray.Dataset({name: (_LEAD, value) for name, value in statistics.items()}, lead)
    return xarray.DataTree.from_dict({"posterior": posterior, "sample_stats": sample_stats})


def stored_name(name: str) -> str:
    """netCDF takes a slash for a path; the division sign looks the same."""
    return name.replace("probs:", "probs_", 1).replace("/", "∕")
