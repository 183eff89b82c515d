"""What to tell someone who has not said where the components are."""

import re
import shlex
from collections import defaultdict

import xarray as xr

from comparisons.labels.account import RHAT_LIMIT
from comparisons.labels.diagnostics import worst_rhat
from comparisons.labels.layout import sampled
from comparisons.reports.terminal import printable, table

_DISAGREEMENT = 1.2  # an R-hat that chance does not reach
_MOST_COMPONENTS = 50


def candidates(posterior: xr.Dataset, path: object, out: object = None) -> str:
    """The posterior's variables, and a command for each plausible reading of them, as text safe to print."""
    variables = sampled(posterior)
    rows = [
        (name, ", ".join(f"{dim} ({variable.sizes[dim]})" for dim in variable.dims[2:]) or "none")
        for name, variable in variables.items()
    ]
    readings = _readings(variables) or [["--vars", "NAME,NAME"]]
    start, end = ["mixcheck", "relabel", str(path)], ["--out", str(out or "relabelled.nc")]
    commands = [printable(shlex.join(start + options + end)) for options in readings]
    return (
        "Say which variables have one entry per component; an axis is never guessed from its length.\n\n"
        f"{table(('variable', 'axes'), rows)}\n\n"
        "Take out whatever is not per component, and run:\n\n" + "\n".join(f"  {command}" for command in commands)
    )


def _readings(variables: dict[str, xr.DataArray]) -> list[list[str]]:
    """Options for the dimensions that variables share by name, or else for each possible number of components."""
    labels = [name for name, v in variables.items() if v.dtype.kind in "iu" and v.ndim > 2]
    groups = _numbered(variables)
    taken = {*labels, *(name for group in groups for name in group)}
    leading = {name: v for name, v in variables.items() if name not in taken and v.ndim > 2 and v.shape[2] > 1}
    readings = []
    for k in sorted({v.shape[2] for v in leading.values()} | {len(group) for group in groups}):
        members = _switching({name: v for name, v in leading.items() if v.shape[2] == k})
        dims = [str(v.dims[2]) for v in members.values()]
        shared = [dim for dim in dict.fromkeys(dims) if dims.count(dim) > 1]
        names = ",".join(name if v.ndim == 3 else f"{name}:{v.dims[2]}" for name, v in members.items())
        rest = [word for group in groups if len(group) == k for word in ("--group", ",".join(group))]
        if fitting := [name for name in labels if variables[name].min() >= 0 and variables[name].max() < k]:
            rest += ["--allocations", ",".join(fitting)]
        choices = [["--dim", dim] for dim in shared] or [["--vars", names] if names else []]
        readings += [(len(members) + len(rest) // 2, choice + rest) for choice in choices]
    return [options for _, options in sorted(readings, key=lambda reading: -reading[0])]


def _switching(variables: dict[str, xr.DataArray]) -> dict[str, xr.DataArray]:
    """If chains disagree on some vector, leave out those whose entries differ yet stay in place in every chain."""
    vectors = {name: v.to_numpy() for name, v in variables.items() if v.ndim == 3 and v.shape[2] <= _MOST_COMPONENTS}
    rhats = {name: worst_rhat(values) for name, values in vectors.items()}
    if max(rhats.values(), default=1) < _DISAGREEMENT:
        return variables
    steady = [name for name, rhat in rhats.items() if rhat <= RHAT_LIMIT]
    entries_as_chains = {name: vectors[name].reshape(-1, vectors[name].shape[2]).T for name in steady}
    unrelated = [name for name, entries in entries_as_chains.items() if worst_rhat(entries) > _DISAGREEMENT]
    return {name: v for name, v in variables.items() if name not in unrelated}


def _numbered(variables: dict[str, xr.DataArray]) -> list[list[str]]:
    """Variables of one shape whose names differ only in a number, as chol0 and chol1 do."""
    families = defaultdict(list)
    for name, variable in variables.items():
        if match := re.fullmatch(r"(.*?)(\d+)(\D*)", name):
            families[match[1], match[3], variable.shape].append((int(match[2]), name))
    return [[name for _, name in sorted(family)] for family in families.values() if len(family) > 1]
