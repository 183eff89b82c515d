"""Draws as an ArviZ DataTree with named dimensions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray

from bayes.arrays import Axes, Named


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
    return xarray.DataTree.from_dict(
        {
            "posterior": xarray.Dataset(posterior, coordinates, dict(attributes)),
            "sample_stats": xarray.Dataset({name: (tuple(lead), value) for name, value in statistics.items()}, lead),
        }
    )


def stored_name(name: str) -> str:
    """netCDF takes a slash for a path; the division sign looks the same."""
    return name.replace("probs:", "probs_", 1).replace("/", "∕")
