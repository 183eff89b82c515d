"""The one rule that tells a real maximum from a collapsed or spurious one.

Where a component can shrink without limit the likelihood has no maximum, and near its poles stand local maxima that
describe a chance alignment of a few rows, or the grid on which the data was recorded.
"""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from em.arrays import Array
from em.data.rows import Source, at_hand
from em.engine.loop import Settings, climb
from em.engine.step import memberships
from em.inference import chance, overfitting
from em.model.mixture import Model

FEW_ROWS = 10
THIN = 1e-3
"""With FEW_ROWS: a small group with under this share of the pooled variance must stand apart without it."""
_NARROW = 0.5  # of the pooled variance; a wider component of few rows gains too little by chance to mislead
_FLAT = 0.05  # the same with up to FEW_ROWS rows a column, which can still line up by chance
_SINGULAR_CORRELATION = 1e-10  # the least eigenvalue at which a Cholesky factor still has a few digits
_SINGULAR_VARIANCE = 1e-22  # of the pooled one: the square of what float64's noise reaches
_NOISE_VARIANCE = 1e-6  # of the pooled one: below it, a few distinct values are taken for one with float noise
_NEGLIGIBLE = 1e-6  # of a component's greatest share of a row; such rows are not worth sorting
_WITHIN_A_LEVEL = 0.01  # in steps of the resolution: with this sd, under one row in 10,000 is on another level
_TURNOVER = 0.3  # real groups keep their rows, and overfitted ones lose most; half of this when rows are few
_A_FEW_STEPS = Settings(tol=0, max_iter=3, accelerate=False)


class Kind(Enum):
    """Each value completes the sentence "a component has so many rows and ..."."""

    IMPOSSIBLE = "gives some rows no probability"
    COLLAPSED = "collapses to zero variance"
    THIN = f"under {THIN:g} of the pooled variance"
    OVERFITTED = "holds them only by overfitting its covariance"
    CHANCE = "is no tighter a clump than chance makes"
    UNRESOLVED = "gains only by being narrower than the step in which the data is recorded"


@dataclass(frozen=True)
class Degeneracy:
    kind: Kind
    component: int
    rows: float

    def __str__(self) -> str:
        if self.kind is Kind.IMPOSSIBLE:
            return "the likelihood is zero"
        rows = f"{self.rows:.3g}" if self.rows < 100 else f"{self.rows:,.0f}"
        return f"a component has {rows} {'row' if rows == '1' else 'rows'} and {self.kind.value}"


def is_small(model: Model, n_observations: float, point: Array) -> Array:
    """Which components have under max(10, 2(D + 1)) rows; none where the likelihood is bounded."""
    limit = 0 if model.family.discrete else max(FEW_ROWS, 2 * (len(model.family.columns) + 1))
    return model.unpack(point)["weights"] * n_observations < limit


def judge(model: Model, data: Source, point: Array) -> Degeneracy | None:
    """Why a point from anywhere is degenerate. A spike that a ridge or a bound held open closes in a few EM steps."""
    ahead = climb(model, data, point[None], _A_FEW_STEPS)
    return reasons(model, data, ahead.points if ahead.collapsed[0] else point[None], ahead.collapsed)[0]


def has_collapsed(model: Model, data: Source, point: Array) -> bool:
    reason = judge(model, data, point)
    return reason is not None and reason.kind is Kind.COLLAPSED


@np.errstate(all="ignore")
def reasons(
    model: Model, data: Source, points: Array, collapsed: Array, *, maxima: bool = True
) -> list[Degeneracy | None]:
    """Why each of S points is degenerate, or None. `collapsed` marks the runs whose likelihood stopped being finite.

    Points that are still climbing are no `maxima`, and are not asked what each component gains.
    """
    if model.family.discrete:
        return [Degeneracy(Kind.IMPOSSIBLE, 0, 0) if gone else None for gone in collapsed]
    parameters = model.unpack(points)
    spread, sizes = model.family.spread(parameters), parameters["weights"] * data.n_observations
    spread = np.nan_to_num(spread)
    pooled = np.einsum("sk,skij->sij", parameters["weights"], spread)[:, None]
    ratio = _least_variance_ratio(spread, pooled)
    small = is_small(model, data.n_observations, points)
    judged = model.is_free(model.family.parameters[-1].name) & (sizes > 0)
    found: list[Degeneracy | None] = [None] * len(points)

    def reject(kind: Kind, components: Array) -> None:
        """Record a reason. The later, dearer tests then leave that point alone."""
        for s, c in np.argwhere(components):
            found[s] = found[s] or Degeneracy(kind, int(c), float(sizes[s, c]))
            judged[s] = False

    frailty = np.where(sizes > 0, ratio * sizes, np.inf)  # a run stops just before its thinnest, lightest one fails
    reject(Kind.COLLAPSED, collapsed[:, None] & (frailty == frailty.min(-1, keepdims=True)))
    reject(Kind.COLLAPSED, judged & _is_singular(spread, pooled))
    if model.k == 1:
        return found
    in_steps = _least_variance_in_steps(spread, chance.steps_of(model, data))
    reject(Kind.COLLAPSED, judged & (in_steps < _WITHIN_A_LEVEL**2))
    reject(Kind.COLLAPSED, _rest_on_noise(model, data, points, spread, pooled, judged))
    thin, d = judged & small & (ratio < THIN), spread.shape[-1]
    may_be_real = (sizes > 2 * (d + 1)) & model.is_free("weights")
    if model.entries("real").any():  # ties with float noise can pass for distinct values about any location
        may_be_real &= ratio > _NOISE_VARIANCE
    reject(Kind.THIN, thin & ~may_be_real)
    reject(Kind.THIN, chance.explains(model, data, points, judged & thin & maxima, widening=THIN))
    can_overfit = sizes < overfitting.shape_entries(model)
    reject(Kind.OVERFITTED, _overfit(model, data, points, judged & can_overfit, sizes < 2 * (d + 1)))
    judged &= model.is_free("weights") & maxima
    clumps = (small & (ratio < _NARROW)) | ((sizes < FEW_ROWS * d) & (ratio < _FLAT))
    reject(Kind.CHANCE, chance.explains(model, data, points, judged & clumps & ~can_overfit))
    reject(Kind.UNRESOLVED, chance.explains(model, data, points, judged & (in_steps < chance.RESOLVED**2)))
    return found


def _least_variance_ratio(spread: Array, pooled: Array) -> Array:
    """Each component's variance over the pooled one, in the direction where that is least."""
    values, vectors = np.linalg.eigh(_scaled(pooled, pooled))
    whiten = vectors / np.sqrt(np.maximum(values, 1e-16))[..., None, :]
    return np.linalg.eigvalsh(whiten.mT @ _scaled(spread, pooled) @ whiten)[..., 0]


def _variances(spread: Array) -> Array:
    return np.diagonal(spread, axis1=-2, axis2=-1)


def _scaled(matrices: Array, by: Array) -> Array:
    sds = np.sqrt(_variances(by))
    return np.clip(np.nan_to_num(matrices / sds[..., None] / sds[..., None, :]), -1e100, 1e100)


def _is_singular(spread: Array, pooled: Array) -> Array:
    flat = np.linalg.eigvalsh(_scaled(spread, spread))[..., 0] < _SINGULAR_CORRELATION
    return flat | (_variances(_scaled(spread, pooled)).min(-1) < _SINGULAR_VARIANCE)


def _least_variance_in_steps(spread: Array, steps: Array) -> Array:
    """Each component's least variance over the columns, each measured in its own step."""
    return np.where(steps > 0, _variances(spread) / steps**2, np.inf).min(-1)


def _rest_on_noise(model: Model, data: Source, points: Array, spread: Array, pooled: Array, judged: Array) -> Array:
    """Ties that float noise has split: many rows, but in one column next to no variance and few distinct values."""
    relative, rows = _variances(spread) / _variances(pooled), at_hand(data)
    found = np.zeros_like(judged)
    for s, c in np.argwhere(judged & (relative.min(-1) < _NOISE_VARIANCE)):
        held = memberships(model.family, model.unpack(points[s]), rows.block())[0][c] * rows.multiplicities
        column = rows.values[relative[s, c].argmin()]
        own = np.isfinite(column) & (held > _NEGLIGIBLE * held.max())
        by_value = np.bincount(np.unique(column[own], return_inverse=True)[1], held[own])
        n_values = by_value.sum() ** 2 / (by_value @ by_value)  # as many equally common ones would tie as often
        found[s, c] = n_values < min(FEW_ROWS, by_value.sum() / 2)
    return found


def _overfit(model: Model, data: Source, points: Array, suspects: Array, few_rows: Array) -> Array:
    found = suspects.copy()
    if len(tested := np.flatnonzero(suspects.any(-1))):
        allowed = np.where(few_rows[tested], _TURNOVER / 2, _TURNOVER)
        found[tested] &= overfitting.turnover(model, data, points[tested]) > allowed
    return found
