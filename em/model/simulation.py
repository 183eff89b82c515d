"""Rows drawn from a mixture."""

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Data
from em.model.family import Family


def simulate_rows(family: Family, parameters: Parameters, like: Array, rng: np.random.Generator) -> tuple[Data, Array]:
    """One new row for each column of `like`, with its trials and its blanks; and each row's component."""
    weights = parameters["weights"]
    components = rng.choice(np.arange(len(weights)), like.shape[1:], p=weights)
    members = [np.flatnonzero(components == c) for c in range(len(weights))]
    parts = [
        family.simulate_like({name: value[c] for name, value in parameters.items()}, like[:, rows], rng)
        for c, rows in enumerate(members)
        if len(rows)
    ]
    values = np.empty((len(parts[0]), like.shape[1]))
    values[:, np.concatenate(members)] = np.hstack(parts)
    values[: len(like)][np.isnan(like[: len(values)])] = np.nan
    return Data(values), components


def template(family: Family, n: int, data: Data | None, rng: np.random.Generator) -> Array:
    """What `simulate_rows` imitates: the data's own observations if there are `n`, else a resample of them."""
    if data is None:
        return np.zeros((len(family.columns), n))
    if n == data.n_observations:
        return data.values.repeat(data.multiplicities.astype(int), axis=1)
    return data.values[:, rng.choice(data.size, n, p=data.multiplicities / data.multiplicities.sum())]
