"""Full covariances with more free entries than rows, which can hold any rows that they are given."""

from functools import partial

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Block, Data, Source
from em.engine.step import BLOCK_CELLS, memberships, over_blocks, step
from em.model.mixture import Model

_SHRUNK_STEPS = 8  # enough for the rows that only the overfit held to leave
_TIGHT = 0.4  # of the pooled variances, on average; rows picked by chance seldom have so little
_LARGEST_PART = 0.999  # a row that is a whole component cannot be left out of it
_LEAST_BLOCK = 256


def shape_entries(model: Model) -> int:
    """The free entries of a component's own full covariance; 0 where it has none to overfit with."""
    return sum(p.n_free for p in model.layout if p.kind == "covariance" and p.n_free > p.shape[0] and not p.shared)


@np.errstate(all="ignore")
def shrunk(model: Model, data: Source, points: Array) -> Array:
    """A few EM steps, before each of which every covariance gets as many rows of the pooled one as it has entries.

    A group that is tighter in every column borrows only the pooled shape: no overfit makes all the variances small.
    """
    points, where, pseudo_rows = points.copy(), model.entries("covariance"), shape_entries(model)
    variances = np.eye(len(model.family.columns), dtype=bool).ravel()
    for _ in range(_SHRUNK_STEPS):
        weights, covariances = model.unpack(points)["weights"][..., None], points[..., where]
        pooled = (weights * covariances).sum(-2, keepdims=True)
        scale = np.mean((covariances / pooled)[..., variances], axis=-1, keepdims=True)
        target = pooled * np.minimum(scale / _TIGHT, 1)
        points[..., where] += (target - covariances) * pseudo_rows / (pseudo_rows + weights * data.n_observations)
        points = step(model, data, model.normalise(points)).after
    return points


def turnover(model: Model, data: Source, points: Array) -> Array:
    """The share of each component's rows, (S, K), that change after those steps, each left out of the estimates."""
    before, after = model.unpack(points), model.unpack(shrunk(model, data, points))
    changed = data.sum(partial(_changed_rows, model, before, after, data.n_observations))["changed"]
    return changed / (before["weights"] * data.n_observations)


def _changed_rows(model: Model, before: Parameters, after: Parameters, n_observations: float, data: Data) -> Parameters:
    family, sizes = model.family, after["weights"][..., None] * n_observations

    @np.errstate(all="ignore")
    def of_block(block: Block) -> Parameters:
        part = np.minimum(memberships(family, after, block)[0] / sizes, _LARGEST_PART)
        logs = np.log(sizes) + family.left_out_log_density(after, block, part)
        odds = np.exp(logs - logs.max(-2, keepdims=True))
        left_out = odds / odds.sum(-2, keepdims=True)
        change = np.nan_to_num(np.abs(memberships(family, before, block)[0] - left_out), nan=1)
        return {"changed": change @ block.counts if len(block.counts) else change.sum(-1)}

    return over_blocks(data, max(_LEAST_BLOCK, BLOCK_CELLS // sizes.size), of_block)
