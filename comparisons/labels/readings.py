"""Where a trace's components may be, for someone who has not said."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from operator import itemgetter

import numpy as np
import xarray as xr

from comparisons.labels.account import RHAT_LIMIT
from comparisons.labels.diagnostics import worst_rhat
from comparisons.labels.layout import sampled
from comparisons.labels.series import plain_permutations
from comparisons.labels.spread import narrowest_axes
from comparisons.labels.sticks import fractions_of_stored_weights
from comparisons.terminal import printable, table

_DISAGREEMENT = 1.2  # an R-hat that chance does not reach
_MOST_COMPONENTS = 50  # a longer axis runs over rows, and trying it would take long


@dataclass(frozen=True)
class Reading:
    """One way to understand a posterior, as the keywords of `relabel`."""

    variables: Sequence[str] = ()
    dim: Sequence[str] = ()
    groups: Sequence[Sequence[str]] = ()
    allocations: Sequence[str] = ()
    first_label: int = 0

    @property
    def keywords(self) -> dict[str, object]:
        """Those that differ from their defaults."""
        return {name: value for name, value in vars(self).items() if value}


def as_call(reading: Reading) -> str:
    keywords = ", ".join(f"{name}={value!r}" for name, value in reading.keywords.items())
    return f"comparisons.relabel(trace, {keywords})"


def listing(posterior: xr.Dataset, written: Callable[[Reading], str] = as_call) -> str:
    """The posterior's variables, and what to run for each plausible reading of them, as text safe to print."""
    variables = sampled(posterior)
    rows = [
        (name, ", ".join(f"{dim} ({variable.sizes[dim]})" for dim in variable.dims[2:]) or "none")
        for name, variable in variables.items()
    ]
    readings = _readings(variables) or [Reading(["NAME", "NAME"])]
    lines = "\n".join(f"  {printable(written(reading))}" for reading in readings)
    return (
        "Say which variables have one entry per component; an axis is never guessed from its length.\n\n"
        f"{table(('variable', 'axes'), rows)}\n\n"
        f"Take out whatever is not per component, and run:\n\n{lines}"
    )


def _readings(variables: dict[str, xr.DataArray]) -> list[Reading]:
    """Some for each possible number of components; those that account for most variables come first."""
    labels = {name: v for name, v in variables.items() if v.ndim > 2 and _could_be_labels(v)}
    numbered = _numbered(variables)
    taken = {*labels, *(name for group in numbered for name in group), *fractions_of_stored_weights(variables)}
    leading = {name: v for name, v in variables.items() if name not in taken and v.ndim > 2 and v.shape[2] > 1}
    found = []
    for k in sorted({v.shape[2] for v in leading.values()} | {len(group) for group in numbered}):
        members = _switching({name: v for name, v in (leading | labels).items() if v.shape[2] == k})
        by_row = {name: v for name, v in labels.items() if v.shape[2] != k}
        groups = [group for group in numbered if len(group) == k]
        for axes, (allocations, first_label) in product(_axes(members, k), _allocations(by_row, k)):
            covered = len(members) + len(groups) + bool(allocations)
            for named in _naming(members, axes):
                found.append((covered, replace(named, groups=groups, allocations=allocations, first_label=first_label)))
    found.sort(key=itemgetter(0), reverse=True)
    return [reading for _, reading in found]


def _could_be_labels(variable: xr.DataArray) -> bool:
    """Integers, or whole numbers stored as floats, as Stan's are."""
    values = variable.to_numpy()
    return values.size > 0 and values.dtype.kind != "b" and bool((values == values.round()).all())


def _allocations(labels: dict[str, xr.DataArray], k: int) -> list[tuple[list[str], int]]:
    """The variables that fit each first label. Labels that fit both ways never use 0, so 1 leads."""
    choices = []
    for first in (1, 0):
        if fitting := [name for name, v in labels.items() if v.min() >= first and v.max() < first + k]:
            choices.append((fitting, first))
    return choices or [([], 0)]


def _axes(members: dict[str, xr.DataArray], k: int) -> list[dict[str, tuple[str, ...]]]:
    """Each member's component axes: once if the draws settle them, and else in a likelier and a second way."""
    choices: dict[str, list[tuple[str, ...]]] = {name: [(str(v.dims[2]),)] for name, v in members.items()}
    squares = {name: v for name, v in members.items() if k in v.shape[3:] and k <= _MOST_COMPONENTS}
    if squares:
        plain = {name: v.to_numpy() for name, v in members.items() if name not in squares}
        permutations = plain_permutations(plain) if plain else np.indices(next(iter(squares.values())).shape[:3])[2]
        choices |= {name: _square_axes(v, permutations) for name, v in squares.items()}
    likelier = {name: own[0] for name, own in choices.items()}
    second = {name: own[-1] for name, own in choices.items()}
    return [likelier] if likelier == second else [likelier, second]


def _square_axes(variable: xr.DataArray, permutations: np.ndarray) -> list[tuple[str, ...]]:
    """The axes that relabelling narrows most. In a tie, rows that add up to 1 suggest a transition matrix."""
    narrowest = narrowest_axes(variable, permutations)
    first = narrowest[0]
    every = narrowest[-1]
    stochastic = variable.ndim == 4 and np.allclose(variable.to_numpy().sum(axis=3), 1)
    return [every, first] if stochastic else [first, every]


def _naming(members: dict[str, xr.DataArray], axes: dict[str, tuple[str, ...]]) -> list[Reading]:
    """Readings that name the dimensions that members share, or else the members."""
    dims = [dim for own in axes.values() for dim in own]
    shared = [dim for dim in dict.fromkeys(dims) if dims.count(dim) > 1]
    with_partners = [dict.fromkeys(other for own in axes.values() if dim in own for other in own) for dim in shared]
    if with_partners:
        return [Reading(dim=list(names)) for names in dict.fromkeys(map(tuple, with_partners))]
    entries = [name if members[name].ndim == 3 else f"{name}:{dim}" for name, own in axes.items() for dim in own]
    return [Reading(variables=entries)]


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
    alike = defaultdict(list)
    for name, variable in variables.items():
        if match := re.fullmatch(r"(.*?)(\d+)(\D*)", name):
            prefix, number, suffix = match.groups()
            alike[prefix, suffix, variable.shape].append((int(number), name))
    return [[name for _, name in sorted(group)] for group in alike.values() if len(group) > 1]
