"""The Gibbs kernel's arguments, for the families that are sums of tallies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayes.arrays import Array, Named
from bayes.gibbs.sweeps import Conjugate
from bayes.gibbs.tallies import RATE, Tallies, sweep_tallies

IMPOSSIBLE = -1e200
"""Stands for log 0, which a tally of 0 would turn into NaN."""
_COST_OF_A_TALLY, _COST_OF_A_TERM = 0.08, 0.4  # in the units of `Twin.cost`


@dataclass(frozen=True)
class Tallied:
    """One parameter. See `Tallies` for its `rows`, `prior` and `held`, which is NaN where the parameter is free."""

    rows: Array
    prior: Array
    held: Array
    places: Array
    """(K,): where each component's coordinates start in the state."""


@np.errstate(divide="ignore")
def log_or_impossible(values: Array) -> Array:
    return np.maximum(np.log(values), IMPOSSIBLE)


def of_tallies(kind: int, parameters: Sequence[Tallied], counts: Array) -> Conjugate:
    free, first = [], 0
    for own in parameters:
        free += [(c, first, len(own.rows), own.places[c]) for c in np.flatnonzero(np.isnan(own.held[:, 0]))]
        first += len(own.rows)
    tallies = Tallies(
        kind=kind,
        rows=np.ascontiguousarray(np.vstack([own.rows for own in parameters]), float),
        prior=np.ascontiguousarray(np.hstack([own.prior for own in parameters]), float),
        held=np.ascontiguousarray(np.hstack([own.held for own in parameters]), float),
        free=np.array(free, np.int64).reshape(-1, 4),
    )
    terms = len(tallies.prior) * len(counts)
    return Conjugate(sweep_tallies, lambda: tallies, counts, terms * (_COST_OF_A_TERM + _COST_OF_A_TALLY * first))


def of_rate(events: Array, exposure: Array, prior: Named, held: Array, places: Array, counts: Array) -> Conjugate:
    """`prior` has the gamma's shape and rate."""
    rate = Tallied(
        rows=np.array([events, exposure]),
        prior=np.column_stack([prior["shape"], prior["rate"]]),
        held=np.column_stack([log_or_impossible(held), -held]),
        places=places,
    )
    return of_tallies(RATE, [rate], counts)
