"""The Gibbs kernel's argument for Gaussian components."""

import numpy as np

from bayes.arrays import Array, Named
from bayes.families.gaussian.covariances import BELOW, SQUARES
from bayes.gibbs.normals import Normals, sweep_normals
from bayes.gibbs.sweeps import Conjugate

_MOST_COPIES = 1_000_000  # of counted rows with blanks, each of whose observations has its own cells to fill
_COST_OF_A_TERM, _COST_OF_A_PRODUCT, _COST_OF_A_BLANK_ROW = 0.55, 0.1, 15  # in the units of `Twin.cost`


def of_normals(x: Array, counts: Array, inputs: Named, places: Named, free: Array) -> Conjugate | None:
    """`x` is standardised, (rows, D), and `inputs` are the compiled graph's."""
    (k, d), incomplete = places["means"].shape, np.isnan(x).any(1)
    if (counts[incomplete] - 1).sum() > _MOST_COPIES:
        return None
    with_blanks = np.repeat(x[incomplete], counts[incomplete].astype(int), axis=0)
    counts = np.concatenate([np.ones(len(with_blanks)), counts[~incomplete]])
    variable_of = inputs["variable_of"].reshape(k, d)
    below = places[BELOW][inputs["owner"]] if BELOW in places else np.empty((k, 0), np.int64)
    fields = {
        "x": np.nan_to_num(np.vstack([with_blanks, x[~incomplete]])).T,
        "blank": np.isnan(with_blanks),
        "prior_mean": inputs["means.mean"],
        "prior_sd": inputs["means.sd"],
        "df": inputs["df"].ravel()[variable_of],
        "root_scale": inputs["root_scale"],
        "means": places["means"],
        "squares": places[SQUARES].ravel()[variable_of],
        "below": below,
        "free": free,
    }
    normals = Normals(**{name: np.array(value, order="C") for name, value in fields.items()})
    products = d + below.shape[1]
    cost = k * (
        len(counts) * (_COST_OF_A_TERM + _COST_OF_A_PRODUCT * products) + _COST_OF_A_BLANK_ROW * len(with_blanks)
    )
    if len(with_blanks):
        return Conjugate(sweep_normals, lambda: normals._replace(x=normals.x.copy()), counts, cost)
    return Conjugate(sweep_normals, lambda: normals, counts, cost)
