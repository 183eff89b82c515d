"""The one rule that tells a real maximum from a collapsed or spurious one.

Where a component can shrink without limit the likelihood has no maximum, and near its poles stand local maxima that
describe a chance alignment of a few rows, or the grid on which the data was recorded. The rule is a list of tests,
the cheap ones first. Each takes the suspects among S × K components, and returns those that fail it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np

from em.arrays import Array
from em.data.rows import Source, at_hand
from em.engine.loop import Run, climb, plain_steps
from em.engine.passes import responsibilities
from em.inference import chance, clumps, overfitting
from em.inference.sizes import effective_rows
from em.model.covariance import variances
from em.model.mixture import Model

_SINGULAR = 1e-22  # of the pooled variance: the square of what float64's noise reaches

_SINGULAR_CORRELATION = 1e-10  # the least eigenvalue at which a Cholesky factor still has a few digits
_WITHIN_A_LEVEL = 0.01  # in steps of the resolution: with this sd, under one row in 10,000 is on another level
_TURNOVER = 0.3  # real groups keep their rows, and overfitted ones lose most; half of this when rows are few
_STEPS_TO_CLOSE = 3  # a spike loses most of its width in each


class Kind(Enum):
    IMPOSSIBLE = auto()
    UNBOUNDED = auto()
    """Where the components of a model cannot be read, and so none can be named."""
    COLLAPSED = auto()
    THIN = auto()
    OVERFITTED = auto()
    CHANCE = auto()
    UNRESOLVED = auto()


_DESCRIPTIONS = {
    Kind.COLLAPSED: "collapses to zero variance",
    Kind.THIN: f"under {clumps.THIN:g} of the pooled variance",
    Kind.OVERFITTED: "holds them only by overfitting its covariance",
    Kind.CHANCE: "is no tighter a clump than chance makes",
    Kind.UNRESOLVED: "gains only by being narrower than the step in which the data is recorded",
}


@dataclass(frozen=True)
class Degeneracy:
    kind: Kind
    component: int
    rows: float

    def __str__(self) -> str:
        if self.kind is Kind.IMPOSSIBLE:
            return "the likelihood is zero"
        if self.kind is Kind.UNBOUNDED:
            return "the likelihood grows without limit"
        rows = f"{self.rows:.3g}" if self.rows < 100 else f"{self.rows:,.0f}"
        return f"a component has {rows} {'row' if rows == '1' else 'rows'} and {_DESCRIPTIONS[self.kind]}"


def of_run(model: Model, data: Source, run: Run) -> Degeneracy | None:
    """Why the point where a run ended is degenerate."""
    return of_each(model, data, run.point[None], np.array([run.collapsed]))[0]


def ahead_of(model: Model, data: Source, point: Array) -> Degeneracy | None:
    """Why a point from anywhere is degenerate. A spike that a ridge or a bound held open closes in a few EM steps."""
    ahead = climb(model, data, point, plain_steps(_STEPS_TO_CLOSE))
    return of_run(model, data, ahead) if ahead.collapsed else of_each(model, data, point[None], np.zeros(1, bool))[0]


@np.errstate(all="ignore")
def of_each(
    model: Model, data: Source, points: Array, collapsed: Array, *, still_climbing: bool = False
) -> list[Degeneracy | None]:
    """Why each of S points is degenerate, or None. `collapsed` marks the runs whose likelihood stopped being finite.

    Points that are `still_climbing` are not asked what each component gains. Under a prior, only a component that
    has wholly collapsed is rejected.
    """
    if model.family.discrete:
        return [Degeneracy(Kind.IMPOSSIBLE, 0, 0) if lost else None for lost in collapsed]
    components = _Components(model, data, points)
    found = [
        components.verdict(Kind.COLLAPSED, s, components.frailest(s)) if collapsed[s] else None
        for s in range(len(points))
    ]
    suspects = components.can_shrink & ~collapsed[:, None]
    for kind, test in components.tests(still_climbing):
        failed = test(suspects)
        for s in np.flatnonzero(failed.any(-1)).tolist():
            found[s] = components.verdict(kind, s, failed[s].argmax())
            suspects[s] = False
    return found


def is_small(model: Model, sizes: Array) -> Array:
    """Which components have so few rows that chance could have made them; none where the objective is bounded."""
    return clumps.is_small(sizes, model.family.dimension) & (not model.family.discrete and not model.prior)


class _Components:
    """Those of S points. Arrays lead with (S, K)."""

    def __init__(self, model: Model, data: Source, points: Array) -> None:
        parameters = model.unpack(points)
        self.model, self.data, self.points = model, data, points
        self.sizes = effective_rows(model, data, points)
        self.small = is_small(model, self.sizes)
        self.twice_the_fewest = clumps.twice_the_fewest(model.family.dimension)
        self.spread = np.nan_to_num(model.family.spread(parameters))
        self.pooled = np.einsum("sk,skij->sij", parameters["weights"], self.spread)[:, None]
        self.has_free_weight = model.is_free("weights")
        shaping = [parameter for parameter in model.family.parameters if not parameter.locates]
        self.can_shrink = np.any([model.is_free(parameter.name) for parameter in shaping], axis=0) & (self.sizes > 0)

    def tests(self, still_climbing: bool) -> list[tuple[Kind, Callable[[Array], Array]]]:
        tests: list[tuple[Kind, Callable[[Array], Array]]] = [(Kind.COLLAPSED, self._singular)]
        if self.model.k == 1 or self.model.prior:
            return tests
        tests += [
            (Kind.COLLAPSED, self._within_one_level),
            (Kind.COLLAPSED, self._resting_on_noise),
            (Kind.THIN, self._too_thin_to_be_real),
        ]
        if still_climbing:
            return [*tests, (Kind.OVERFITTED, self._overfitted)]
        return [
            *tests,
            (Kind.THIN, self._gaining_only_by_thinness),
            (Kind.OVERFITTED, self._overfitted),
            (Kind.CHANCE, self._chance_clumps),
            (Kind.UNRESOLVED, self._gaining_only_by_the_grid),
        ]

    def verdict(self, kind: Kind, point: int, component: int) -> Degeneracy:
        return Degeneracy(kind, int(component), float(self.sizes[point, component]))

    def frailest(self, point: int) -> int:
        """A run stops just before its thinnest, lightest component fails."""
        sizes = self.sizes[point]
        return int(np.where(sizes > 0, self._thinness[point] * sizes, np.inf).argmin())

    # Measures

    @cached_property
    def _thinness(self) -> Array:
        """Each component's variance over the pooled one, in the direction where that is least."""
        eigenvalues, vectors = np.linalg.eigh(_standardised(self.pooled, by=self.pooled))
        whiten = vectors / np.sqrt(np.maximum(eigenvalues, 1e-16))[..., None, :]
        return np.linalg.eigvalsh(whiten.mT @ _standardised(self.spread, by=self.pooled) @ whiten)[..., 0]

    @cached_property
    def _variance_in_steps(self) -> Array:
        """Each component's least variance over the columns, each measured in the step of its own resolution."""
        steps = chance.steps_of(self.model, self.data)
        return np.where(steps > 0, variances(self.spread) / steps**2, np.inf).min(-1)

    @property
    def _small_and_thin(self) -> Array:
        return self.small & (self._thinness < clumps.THIN)

    @property
    def _can_overfit(self) -> Array:
        return self.sizes < self.model.own_covariance_entries

    # Tests

    def _singular(self, suspects: Array) -> Array:
        flat = np.linalg.eigvalsh(_standardised(self.spread, by=self.spread))[..., 0] < _SINGULAR_CORRELATION
        vanished = variances(_standardised(self.spread, by=self.pooled)).min(-1) < _SINGULAR
        return suspects & (flat | vanished)

    def _within_one_level(self, suspects: Array) -> Array:
        return suspects & (self._variance_in_steps < _WITHIN_A_LEVEL**2)

    def _resting_on_noise(self, suspects: Array) -> Array:
        """Ties that float noise has split: many rows, but in one column next to no variance and few distinct values."""
        relative, rows = variances(self.spread) / variances(self.pooled), at_hand(self.data)
        failed = np.zeros_like(suspects)
        for s, c in np.argwhere(suspects & (relative.min(-1) < clumps.NOISE)):
            held = responsibilities(self.model, self.points[s], rows)[c] * rows.multiplicities
            failed[s, c] = clumps.has_few_values(rows.values[relative[s, c].argmin()], held)
        return failed

    def _too_thin_to_be_real(self, suspects: Array) -> Array:
        may_be_real = (self.sizes > self.twice_the_fewest) & self.has_free_weight
        if self.model.family.can_be_narrow_anywhere:  # where ties with float noise can pass for distinct values
            may_be_real &= self._thinness > clumps.NOISE
        return suspects & self._small_and_thin & ~may_be_real

    def _gaining_only_by_thinness(self, suspects: Array) -> Array:
        thin = suspects & self._small_and_thin
        return chance.explains(self.model, self.data, self.points, thin, widening=clumps.THIN)

    def _overfitted(self, suspects: Array) -> Array:
        failed = suspects & self._can_overfit
        if len(tested := np.flatnonzero(failed.any(-1))):
            allowed = np.where(self.sizes[tested] < self.twice_the_fewest, _TURNOVER / 2, _TURNOVER)
            failed[tested] &= overfitting.turnover(self.model, self.data, self.points[tested]) > allowed
        return failed

    def _chance_clumps(self, suspects: Array) -> Array:
        tight = clumps.may_be_chance(self.sizes, self.model.family.dimension, self._thinness)
        tested = suspects & self.has_free_weight & tight & ~self._can_overfit
        return chance.explains(self.model, self.data, self.points, tested)

    def _gaining_only_by_the_grid(self, suspects: Array) -> Array:
        unresolved = suspects & self.has_free_weight & (self._variance_in_steps < clumps.RESOLVED**2)
        return chance.explains(self.model, self.data, self.points, unresolved)


def _standardised(matrices: Array, by: Array) -> Array:
    """In the sds of `by`, and finite, as the eigenvalue routines demand."""
    sds = np.sqrt(variances(by))
    return np.clip(np.nan_to_num(matrices / sds[..., None] / sds[..., None, :]), -1e100, 1e100)
