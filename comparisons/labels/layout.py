"""Where the components are in a trace, worked out from names and never from lengths."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from em import InputError, unknown

SAMPLE = ("chain", "draw")
_LARGEST_PARAMETER = 500  # scalars per component; larger variables are per-row quantities that only follow


@dataclass(frozen=True)
class Layout:
    """`dims` index components; each of `groups` lists one variable per component; `allocations` hold labels."""

    k: int
    dims: tuple[str, ...]
    groups: tuple[tuple[str, ...], ...]
    allocations: tuple[str, ...]
    first_label: int
    parameters: tuple[str, ...]
    """The variables on which draws are matched. A group goes by its first member."""

    def axes(self, variable: xr.DataArray) -> list[str]:
        return [dim for dim in self.dims if dim in variable.dims]

    def per_component(self, posterior: xr.Dataset, name: str) -> bool:
        return any(name in group for group in self.groups) or bool(self.axes(drawn(posterior, name)))

    def components(self, posterior: xr.Dataset, name: str) -> np.ndarray:
        """A per-component variable as (chain, draw, K, ...). A matrix over components gives its diagonal."""
        for group in self.groups:
            if name in group:
                return stacked(posterior, group)
        variable = drawn(posterior, name)
        axes = self.axes(variable)
        diagonal = dict.fromkeys(axes, xr.Variable(axes[0], np.arange(self.k)))
        return variable.variable.isel(diagonal).transpose(*SAMPLE, axes[0], ...).to_numpy()


def sampled(dataset: xr.Dataset) -> dict[str, xr.DataArray]:
    """The numeric variables that have chains and draws, with those two axes in front."""
    return {str(name): v.transpose(*SAMPLE, ...) for name, v in dataset.data_vars.items() if _has_draws(v)}


def drawn(posterior: xr.Dataset, name: str) -> xr.DataArray:
    """One of the `sampled` variables."""
    if name not in posterior.data_vars or not _has_draws(posterior[name]):
        raise unknown("posterior variable", name, sampled(posterior))
    return posterior[name].transpose(*SAMPLE, ...)


def stacked(dataset: xr.Dataset, group: Sequence[str]) -> np.ndarray:
    """A group's variables as one array (chain, draw, K, ...)."""
    members = [drawn(dataset, name).to_numpy() for name in group]
    if len({member.shape for member in members}) > 1:
        raise InputError(f"the variables of the group {list(group)} differ in shape")
    return np.stack(members, axis=2)


def find_layout(
    datasets: Mapping[str, xr.Dataset],
    variables: Sequence[str],
    dims: Sequence[str],
    groups: Sequence[Sequence[str]],
    allocations: Sequence[str],
    first_label: int,
) -> Layout:
    """Check the user's names against the tree's groups that share the posterior's draws."""
    posterior = datasets["posterior"]
    named, found = _named_axes(posterior, variables, dims)
    lengths = _lengths(datasets, found) | {",".join(group): len(group) for group in groups}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name!r} has {length}" for name, length in lengths.items())
        raise InputError(f"the numbers of components differ: {listed}")
    k = next(iter(lengths.values()), 0)
    found += [_leading_axis(posterior, name, k) for name in named if not set(found) & set(posterior[name].dims)]
    _check_groups(posterior, groups, found)
    known = [name for dataset in datasets.values() for name in sampled(dataset)]
    for name in allocations:
        if name not in known:
            raise unknown("allocation variable", name, known)
        if name in named:
            raise InputError(f"{name!r} cannot be both a per-component variable and an allocation")
    eligible = named or [name for name in sampled(posterior) if name not in allocations]
    parameters = _parameters(posterior, eligible, found) + [group[0] for group in groups]
    if not parameters:
        raise InputError("no posterior variable has a component axis, so there is nothing to match draws on")
    return Layout(k, tuple(found), tuple(map(tuple, groups)), tuple(allocations), first_label, tuple(parameters))


def _has_draws(variable: xr.DataArray) -> bool:
    return set(SAMPLE) <= set(variable.dims) and variable.dtype.kind in "biuf"


def _named_axes(posterior: xr.Dataset, variables: Sequence[str], dims: Sequence[str]) -> tuple[list[str], list[str]]:
    """The names in `variables`, each NAME or NAME:DIM, and the component dimensions that are beyond doubt."""
    names = []
    found = list(dims)
    for entry in variables:
        name, dim = (entry, "") if entry in posterior or ":" not in entry else entry.rsplit(":", 1)
        own = [str(axis) for axis in drawn(posterior, name).dims[2:]]
        if not own:
            raise InputError(f"{name!r} has no axis for components. If each has its own variable, name them as a group")
        if dim and dim not in own:
            raise unknown(f"dimension of {name!r} called", dim, own)
        names.append(name)
        if dim or len(own) == 1:
            found.append(dim or own[0])
    return names, list(dict.fromkeys(found))


def _lengths(datasets: Mapping[str, xr.Dataset], dims: Sequence[str]) -> dict[str, int]:
    lengths: dict[str, int] = {}
    for dim in dims:
        found = {f"{dim} in {path}": data.sizes[dim] for path, data in datasets.items() if dim in data.sizes}
        if not found or dim in SAMPLE:
            raise unknown("component dimension", dim, (str(d) for d in datasets["posterior"].dims if d not in SAMPLE))
        lengths |= found
    return lengths


def _leading_axis(posterior: xr.Dataset, name: str, k: int) -> str:
    """Components come first by convention; the convention is not trusted where another axis could be meant."""
    variable = drawn(posterior, name)
    if variable.shape[2] != k or k in variable.shape[3:]:
        entries = [f"{name}:{dim}" for dim in variable.dims[2:]]
        choices = " or ".join(map(repr, entries))
        if variable.ndim == 4 and variable.shape[2] == variable.shape[3]:
            choices += f", or {','.join(entries)!r} if both do, as in a transition matrix"
        raise InputError(f"say which axis of {name!r} holds the components: write {choices}")
    return str(variable.dims[2])


def _check_groups(posterior: xr.Dataset, groups: Sequence[Sequence[str]], dims: Sequence[str]) -> None:
    members = [name for group in groups for name in group]
    for name in members:
        if members.count(name) > 1 or set(dims) & set(drawn(posterior, name).dims):
            raise InputError(f"{name!r} stands for one component, so it belongs in one group and has no component axis")


def _parameters(posterior: xr.Dataset, names: Sequence[str], dims: Sequence[str]) -> list[str]:
    sizes = {}
    for name in names:
        variable = drawn(posterior, name)
        if axes := set(dims) & set(variable.dims):
            sizes[name] = np.prod([length for dim, length in variable.sizes.items() if dim not in (*SAMPLE, *axes)])
    return [name for name, size in sizes.items() if size <= _LARGEST_PARAMETER] or list(sizes)
