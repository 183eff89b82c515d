"""Starting points. Each is an M-step on some way to share the rows out, so none depends on the data's units."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from em.arrays import Array
from em.data.rows import Data
from em.engine.neutral import neutral_point
from em.engine.passes import responsibilities
from em.engine.step import m_step
from em.model.coefficients import Coefficients
from em.model.logit import ClassCoefficients
from em.model.mixture import Model
from em.search import outliers, partitions, windows
from em.search.views import Views

_EMPTIED_CHANCE = 0.8  # a moved component usually gives up its own rows first; otherwise it only gains more
_EMPTIED_WEIGHT = 1e-200  # of its own; not 0, so that it keeps the rows that nothing else can give
_FARTHEST_ROWS = 40  # beyond these, a row stretches its component too little to make a maximum of its own
_REASSIGNED_SHARES = (0.3, 1)  # a few of the far rows move, or all of them
_PSEUDO_ROWS = 0.1  # every component gets this much of all the data, which keeps it off the boundary
_ROWS_A_TERM = (1, 4)  # few rows are likely to be of one component, and more are steadier
_ON_A_LINE = 0.5  # of a regression's moves
_TRACE = 1e-30  # in every third start instead, since a tenth of a row near 9999 would swamp a variance


@dataclass
class Starts:
    """Each method returns points, (n, K, width)."""

    model: Model
    data: Data
    rng: np.random.Generator

    @cached_property
    def _views(self) -> Views:
        return Views(self.model, self.data, self.rng)

    @cached_property
    def _neutral(self) -> Array:
        return neutral_point(self.model, self.data)

    def under(self, model: Model) -> "Starts":
        """Starts on the same rows for another structure of the family."""
        other = Starts(model, self.data, self.rng)
        other._views = self._views
        return other

    def fresh(self, n: int) -> Array:
        """From nothing but the rows."""
        n_lines = n // 2 if self.model.family.predictor_columns and self.model.k > 1 else 0
        positions = self._views.random(n - n_lines, self.rng)
        shared_out = partitions.around_random_rows(positions, self.data.multiplicities, self.model.k, self.rng)
        if n_lines:
            shared_out = np.concatenate([shared_out, self._around_random_lines(n_lines)])
        return self._from_scratch(shared_out)

    def borrowed(self, fits: Sequence[tuple[Model, Array]]) -> Array:
        """From the way in which other models of K components share the rows out."""
        if not fits:
            return np.empty((0, *self.model.held.shape))
        return self._from_scratch(np.array([responsibilities(model, point, self.data) for model, point in fits]))

    def _around_random_lines(self, n: int) -> Array:
        """Each row goes to the best of K regressions, each of which was fitted to a few random rows."""
        model, lines = self.model, self._from_scratch(self._few_rows(n, self.model.k))
        placed = model.entries(Coefficients) & ~model.entries(ClassCoefficients)
        best = responsibilities(model, np.where(placed, lines, self._neutral), self.data).argmax(1)
        return (best[:, None] == np.arange(model.k)[:, None]).astype(float)

    def _few_rows(self, n: int, k: int) -> Array:
        """Shares, (n, k, rows), that each hold one observation of enough random rows to fix a regression."""
        few = self.model.family.dimension * self.rng.uniform(*_ROWS_A_TERM, (n, 1, 1))
        return (self.rng.random((n, k, self.data.size)).argsort(-1) < few) / np.maximum(self.data.multiplicities, 1)

    def moves(self, points: Array, n: int) -> Array:
        """Neighbours of good fits: one component is taken away, and placed on a patch of rows or on half of another.

        A regression's rows need not lie together, so it is also placed on a few rows from anywhere.
        """
        starts = np.arange(n)
        parents = points[starts % len(points)]
        weights = self.model.unpack(parents)["weights"]
        moved = np.where((weights == 0).any(-1), (weights == 0).argmax(-1), self.rng.integers(self.model.k, size=n))
        emptied = self.model.reweighted(parents, moved, _EMPTIED_WEIGHT * weights)
        parents = np.where(self.rng.random((n, 1, 1)) < _EMPTIED_CHANCE, emptied, parents)
        shared_out = responsibilities(self.model, parents, self.data)
        positions = self._views.random(n, self.rng)
        claimed = partitions.patches_or_halves(positions, self.data.multiplicities, shared_out, self.rng)
        if self.model.family.predictor_columns:
            on_lines = self.rng.random(n) < _ON_A_LINE
            claimed = np.where(on_lines[:, None], self._few_rows(n, 1)[:, 0], claimed)
        shared_out *= 1 - claimed[:, None]
        shared_out[starts, moved] += claimed
        return self._from_scratch(shared_out)

    def reassignments(self, point: Array, n: int) -> Array:
        """Neighbours of a good fit in which some of the farthest rows go to one component."""
        distances, ways = outliers.Distances.of(self.model, self.data, point), []
        farthest = np.argsort(-distances.by_row)[:_FARTHEST_ROWS]
        for _ in range(n):
            rows = farthest[: int(len(farthest) ** self.rng.random()) + 1]
            rows = rows[self.rng.random(len(rows)) < self.rng.choice(_REASSIGNED_SHARES)]
            ways.append(distances.given_to(int(self.rng.integers(self.model.k)), rows))
        return self._near(point, ways)

    def with_outliers_moved(self, point: Array) -> Array:
        """A fit with its outliers shared out in other ways; none if it has none."""
        ways = outliers.other_ways(self.model, self.data, point)
        return self._near(point, ways) if ways else np.empty((0, *point.shape))

    def on_patches(self, point: Array, most: int) -> Array:
        """A fit with its lightest component put on each of the small groups of rows that the others overlook."""
        model, parameters = self.model, self.model.unpack(point)
        components = model.family.overlooked(parameters, self.data, most, self.rng)
        if components is None:
            components = windows.overlooked(model, self.data, point, self._neutral, most)
        points = np.repeat(point[None], len(components), axis=0)
        lightest = np.full(len(points), parameters["weights"].argmin())
        for start, component in zip(points, components, strict=True):
            for parameter in model.family.parameters:
                model.unpack(start)[parameter.name][lightest[0]] = component[parameter.name]
        weights = np.array([component["weights"] for component in components], float)
        return model.normalise(model.reweighted(points, lightest, weights[:, None]))

    def _near(self, point: Array, ways: list[Array]) -> Array:
        """An M-step on each, which changes no more than they do: blank cells are filled in as the fit has them."""
        return m_step(self.model, self.data, np.repeat(point[None], len(ways), axis=0), np.array(ways))

    def _from_scratch(self, shared_out: Array) -> Array:
        """An M-step on each, with pseudo-rows. On a sample, those count no more than the component's own rows do."""
        n, counts = len(shared_out), self.data.multiplicities
        rows = shared_out.sum(-1)
        typical_count = np.divide(shared_out @ counts, rows, out=np.ones_like(rows), where=rows > 0)
        pseudo_rows = np.full((n, 1), _PSEUDO_ROWS)
        if self.model.family.can_be_narrow_anywhere:
            pseudo_rows[::3] = _TRACE
        shared_out += (pseudo_rows * np.minimum(typical_count, 1) / counts.sum())[..., None]
        return m_step(self.model, self.data, np.repeat(self._neutral[None], n, axis=0), shared_out)
