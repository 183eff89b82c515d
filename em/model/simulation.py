"""Rows drawn from a mixture."""

from dataclasses import replace

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Data
from em.errors import InputError
from em.model.mixture import Model


def simulate_rows(model: Model, point: Array, like: Data, rng: np.random.Generator) -> tuple[Data, Array]:
    """One new row for each of `like`, with its predictors, its trials and its blanks; and each row's component."""
    parameters, known = model.unpack(point), like.values
    components = _components(model, parameters, like, rng)
    members = [np.flatnonzero(components == c) for c in range(model.k)]
    parts = [
        model.family.simulate_like({name: value[c] for name, value in parameters.items()}, known[:, rows], rng)
        for c, rows in enumerate(members)
        if len(rows)
    ]
    values = np.empty((len(parts[0]), like.size))
    values[:, np.concatenate(members)] = np.hstack(parts)
    values[: len(known)][np.isnan(known[: len(values)])] = np.nan
    return Data(values, class_terms=like.class_terms), components


def _components(model: Model, parameters: Parameters, like: Data, rng: np.random.Generator) -> Array:
    if not model.mixing.predictors:
        return rng.choice(model.k, like.size, p=parameters["weights"])
    return (model.mixing.log_weights(parameters, like.block()) + rng.gumbel(size=(model.k, like.size))).argmax(0)


def template(model: Model, n: int, data: Data | None, rng: np.random.Generator) -> Data:
    """What `simulate_rows` imitates: the data's own observations if there are `n`, else a resample of them."""
    if data is None:
        if model.predictor_columns:
            raise InputError("this model simulates given its predictors, and a saved fit holds no rows; give some")
        return Data(model.family.like({}, n))
    if n == data.n_observations and (data.multiplicities % 1 == 0).all():
        rows = np.arange(data.size).repeat(data.multiplicities.astype(int))
    else:
        rows = rng.choice(data.size, n, p=data.multiplicities / data.multiplicities.sum())
    return replace(data.take(rows), counts=None, squares=None)
