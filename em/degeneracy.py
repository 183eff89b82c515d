"""The one rule that tells a real maximum from a collapsed or spurious one.

Where a component can shrink without limit the likelihood has no maximum, and near its poles stand local maxima that
describe a chance alignment of a few rows. A component is

- *collapsed* if its covariance is numerically singular, whatever its size;
- *spurious* if it has few rows and is far thinner, in some direction, than the pooled covariance;
- *spurious* also if it has too few rows to determine a full covariance and owes them to its shape: given the other
  components' covariance, it would hold other rows.
"""

from functools import partial

import numpy as np

from em.arrays import Array, Parameters
from em.climbing import Settings, climb
from em.data import Block, Data, Source
from em.model import Model
from em.step import BLOCK_CELLS, memberships, over_blocks

COLLAPSED = "has collapsed to zero variance"
FEW_ROWS = 10
THIN = 1e-3
_SINGULAR_CORRELATION = 1e-10
_SINGULAR_VARIANCE = 1e-22
_TURNOVER = 0.3
_A_FEW_STEPS = Settings(tol=0, max_iter=3, accelerate=False)


def is_small(model: Model, n_observations: float, point: Array) -> Array:
    """Which components have under max(10, 2(D + 1)) rows; none where the likelihood is bounded."""
    spread = model.family.spread(model.unpack(point))
    return point[..., 0] * n_observations < (0 if spread is None else max(FEW_ROWS, 2 * (spread.shape[-1] + 1)))


def judge(model: Model, data: Source, point: Array) -> str | None:
    """Why a point from anywhere is degenerate. A spike that a ridge or a bound held open closes in a few EM steps."""
    ahead = climb(model, data, point[None], _A_FEW_STEPS)
    if ahead.collapsed[0]:
        return reasons(model, data, ahead.points, ahead.collapsed)[0]
    return reasons(model, data, point[None], ahead.collapsed)[0]


@np.errstate(all="ignore")
def reasons(model: Model, data: Source, points: Array, collapsed: Array) -> list[str | None]:
    """Why each of S points is degenerate, or None. `collapsed` marks the runs whose likelihood stopped being finite."""
    spread = model.family.spread(model.unpack(points))
    if spread is None:
        return ["the likelihood is zero" if gone else None for gone in collapsed]
    d, sizes = spread.shape[-1], points[..., 0] * data.n_observations
    ratio, singular = _thinness(np.nan_to_num(spread), points[..., 0])
    judged = model.free[:, -1] & (sizes > 0)
    singular |= collapsed[:, None] & (ratio == ratio.min(-1, keepdims=True))
    singular &= judged | collapsed[:, None]
    thin = judged & is_small(model, data.n_observations, points) & (ratio < THIN)
    shaped = judged & (sizes < 3 * (d + 1)) & (d > 2) & ~(singular | thin).any(-1, keepdims=True)
    if len(suspects := np.flatnonzero(shaped.any(-1))):
        shaped[suspects] &= _turnover(model, data, points[suspects], shaped[suspects]) > _TURNOVER
    found: list[str | None] = [None] * len(points)
    for flags, text in (
        (shaped, "owes them to its shape in {d} columns, not to standing apart"),
        (thin, "a variance only {ratio:.1g} of the pooled one"),
        (singular, COLLAPSED),
    ):
        for s, c in np.argwhere(flags):
            found[s] = f"a component has {sizes[s, c]:.3g} rows and " + text.format(d=d, ratio=ratio[s, c])
    return found


def _thinness(spread: Array, weights: Array) -> tuple[Array, Array]:
    """Each component's least variance relative to the pooled covariance, and whether it is numerically singular."""
    pooled = np.einsum("sk,skij->sij", weights, spread)[:, None]
    values, vectors = np.linalg.eigh(_scaled(pooled, pooled))
    whiten = vectors / np.sqrt(np.maximum(values, 1e-16))[..., None, :]
    relative = _scaled(spread, pooled)
    ratio = np.linalg.eigvalsh(whiten.swapaxes(-1, -2) @ relative @ whiten)[..., 0]
    flat = np.linalg.eigvalsh(_scaled(spread, spread))[..., 0] < _SINGULAR_CORRELATION
    return ratio, flat | (np.diagonal(relative, axis1=-2, axis2=-1).min(-1) < _SINGULAR_VARIANCE)


def _scaled(matrices: Array, by: Array) -> Array:
    sds = np.sqrt(np.diagonal(by, axis1=-2, axis2=-1))
    return np.clip(np.nan_to_num(matrices / sds[..., None] / sds[..., None, :]), -1e100, 1e100)


def _turnover(model: Model, data: Source, points: Array, small: Array) -> Array:
    """The share of each component's rows that change when the small ones take on the large ones' pooled covariance."""
    own = model.unpack(points)
    spread = np.asarray(model.family.spread(own))
    trust = own["weights"] * np.where(small, 1e-9, 1)
    pooled = np.einsum("sk,skij->sij", trust / trust.sum(-1, keepdims=True), spread)[:, None]
    wide = model.family.widened(own, np.where(small[..., None, None], pooled, spread))
    changed = data.sum(partial(_changed_rows, model, own, wide))["changed"]
    return changed / (own["weights"] * data.n_observations)


def _changed_rows(model: Model, own: Parameters, wide: Parameters, data: Data) -> Parameters:
    def of_block(block: Block) -> Parameters:
        change = np.abs(memberships(model.family, own, block)[0] - memberships(model.family, wide, block)[0])
        return {"changed": change @ block.counts if len(block.counts) else change.sum(-1)}

    return over_blocks(data, max(256, BLOCK_CELLS // own["weights"].size), of_block)
