"""The one rule that tells a real maximum from a collapsed or spurious one.

Where a component can shrink without limit the likelihood has no maximum, and near its poles stand local maxima that
describe a chance alignment of a few rows. A component is

- *collapsed* if its covariance is numerically singular, whatever its size;
- *spurious* if it has few rows and is far thinner, in some direction, than the pooled covariance;
- *spurious* also if it has fewer rows than its covariance has free entries, and holds them only by overfitting.
"""

from functools import partial

import numpy as np

from em.arrays import Array, Parameters
from em.climbing import Settings, climb
from em.data import Block, Data, Source
from em.model import Model
from em.step import BLOCK_CELLS, memberships, over_blocks, step

COLLAPSED = "collapses to zero variance"
FEW_ROWS = 10
THIN = 1e-3
_SINGULAR_CORRELATION = 1e-10
_SINGULAR_VARIANCE = 1e-22
_TURNOVER = 0.3
_DRAWN_STEPS = 8
_A_FEW_STEPS = Settings(tol=0, max_iter=3, accelerate=False)


def is_small(model: Model, n_observations: float, point: Array) -> Array:
    """Which components have under max(10, 2(D + 1)) rows; none where the likelihood is bounded."""
    spread = model.family.spread(model.unpack(point))
    return point[..., 0] * n_observations < (0 if spread is None else max(FEW_ROWS, 2 * (spread.shape[-1] + 1)))


def shape_entries(model: Model) -> int:
    """The free entries of a component's own full covariance; 0 where it has none to overfit with."""
    return sum(p.n_free for p in model.layout if p.kind == "covariance" and p.n_free > p.shape[0] and not p.shared)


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
    shaped = judged & (sizes < shape_entries(model)) & ~(singular | thin).any(-1, keepdims=True)
    allowed = np.where(sizes < 2 * (d + 1), _TURNOVER / 2, _TURNOVER)
    if len(suspects := np.flatnonzero(shaped.any(-1))):
        shaped[suspects] &= _turnover(model, data, points[suspects]) > allowed[suspects]
    found: list[str | None] = [None] * len(points)
    for flags, text in (
        (shaped, "holds them only by overfitting their {d} columns"),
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


@np.errstate(all="ignore")
def without_overfit(model: Model, data: Source, points: Array) -> Array:
    """A few EM steps, before each of which every covariance gets as many rows of the pooled one as it has entries."""
    drawn, where, pseudo_rows = points.copy(), model.entries("covariance"), shape_entries(model)
    for _ in range(_DRAWN_STEPS):
        weights, covariances = drawn[..., :1], drawn[..., where]
        trust = pseudo_rows / (pseudo_rows + weights * data.n_observations)
        drawn[..., where] += trust * ((weights * covariances).sum(-2, keepdims=True) - covariances)
        drawn = step(model, data, model.normalise(drawn)).after
    return drawn


def _turnover(model: Model, data: Source, points: Array) -> Array:
    """The share of each component's rows that change after those steps, with each row left out of the estimates."""
    drawn = without_overfit(model, data, points)
    changed = data.sum(partial(_changed_rows, model, points, drawn, data.n_observations))["changed"]
    return changed / (points[..., 0] * data.n_observations)


def _changed_rows(model: Model, points: Array, drawn: Array, n_observations: float, data: Data) -> Parameters:
    family, before, after, sizes = (
        model.family,
        model.unpack(points),
        model.unpack(drawn),
        drawn[..., :1] * n_observations,
    )

    @np.errstate(all="ignore")
    def of_block(block: Block) -> Parameters:
        part = np.minimum(memberships(family, after, block)[0] / sizes, 0.999)
        logs = np.log(sizes) + family.left_out_log_density(after, block, part)
        odds = np.exp(logs - logs.max(-2, keepdims=True))
        change = np.nan_to_num(
            np.abs(memberships(family, before, block)[0] - odds / odds.sum(-2, keepdims=True)), nan=1
        )
        return {"changed": change @ block.counts if len(block.counts) else change.sum(-1)}

    return over_blocks(data, max(256, BLOCK_CELLS // sizes.size), of_block)
