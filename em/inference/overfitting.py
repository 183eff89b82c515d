"""Full covariances with more free entries than rows, which can hold any rows that they are given."""

from functools import partial

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Block, Source
from em.engine.passes import e_step, over_rows
from em.engine.step import step
from em.model.covariance import variances
from em.model.mixture import Model

_SHRUNK_STEPS = 8  # enough for the rows that only the overfit held to leave
_TIGHT = 0.4  # of the pooled variances, on average; rows picked by chance seldom have so little
_LARGEST_PART = 0.999  # a row that is a whole component cannot be left out of it


@np.errstate(all="ignore")
def shrunk(model: Model, data: Source, points: Array) -> Array:
    """A few EM steps, before each of which every covariance gets as many rows of the pooled one as it has entries.

    A group that is tighter in every column borrows only the pooled shape: no overfit makes all the variances small.
    """
    pseudo_rows = model.own_covariance_entries
    for _ in range(_SHRUNK_STEPS):
        parameters = model.unpack(points)
        weights, covariances = parameters["weights"][..., None, None], parameters["covariances"]
        pooled = (weights * covariances).sum(-3, keepdims=True)
        relative_size = (variances(covariances) / variances(pooled)).mean(-1)[..., None, None]
        target = pooled * np.minimum(relative_size / _TIGHT, 1)
        pull = (target - covariances) * pseudo_rows / (pseudo_rows + weights * data.n_observations)
        points = step(model, data, model.normalise(model.pack(parameters | {"covariances": covariances + pull}))).after
    return points


def turnover(model: Model, data: Source, points: Array) -> Array:
    """The share of each component's rows, (S, K), that change after those steps, each left out of the estimates."""
    of_block = partial(_changed_rows, model, points, shrunk(model, data, points), data.n_observations)
    changed = over_rows(model, data, len(points), of_block)["changed"]
    return changed / (model.unpack(points)["weights"] * data.n_observations)


def _changed_rows(model: Model, before: Array, after: Array, n: float, some: slice, block: Block) -> Parameters:
    parameters = model.unpack(after[some])
    sizes = parameters["weights"][..., None] * n
    part = np.minimum(e_step(model, parameters, block)[0] / sizes, _LARGEST_PART)
    log_terms = np.log(sizes) + model.family.left_out_log_density(parameters, block, part)
    odds = np.exp(log_terms - log_terms.max(-2, keepdims=True))
    left_out = odds / odds.sum(-2, keepdims=True)
    change = np.abs(e_step(model, model.unpack(before[some]), block)[0] - left_out)
    return {"changed": block.total(np.nan_to_num(change, nan=1))}
