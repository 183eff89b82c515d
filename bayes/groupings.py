"""Ways to share the rows out among K groups, each (K, rows), from which the search makes its starts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from bayes.arrays import Array, Named
from bayes.twin import Twin

_START_ROWS = 20_000  # a random start is too rough to gain from more
_TINY = 1e-300  # keeps a sum of chances or a length from being 0
_LEAST_VARIATION = 1e-8  # of the largest singular value; a direction with less holds only rounding
_SEEDING_POWERS = 3  # a centre is drawn by squared distance to the power 0, 1 (k-means++) or 2 (towards outliers)
_STRETCH_SHAPES = (0.3, 30)  # of the columns' gamma weights: a few columns dominate, or all count alike
_PURSUITS, _PURSUIT_STEPS = 32, 12  # power iterations converge fast but locally, so many short ones do best
_WINSORISED = 4  # standard deviations, so that no outlier draws an axis to itself
_SPHERED_SPLITS, _INNER_SPLITS = 0.5, 0.25  # the shares of splits in sphered coordinates, and into core and rim
_NEIGHBOURS = (8, 32)  # a row's density is judged by its distance to this many others: a tiny group's, or a small one's
_ROUGH_NEIGHBOURS = 3.0  # distances may be this much too long, which keeps the tree quick in many columns
_ROWS_TRIED = 20_000  # for crowding; each costs a query of the tree
_CROWDED_ROWS = 30  # a patch is centred on one of this many most crowded rows
_LARGEST_PATCH = 128  # a larger group is found by the other starts
_FEWEST_STRAYS, _STRAY_SHARE = 40, 0.01  # a move takes up to so many rows, or this share if that is more
_STRAY_CHANCES = (0.3, 1.5)  # the range of each stray's chance to move; above 1, all of them do


@dataclass(frozen=True)
class Groupings:
    twin: Twin
    rng: np.random.Generator

    @property
    def k(self) -> int:
        return self.twin.k

    @cached_property
    def positions(self) -> Array:
        return self.twin.summaries.positions()

    @property
    def counts(self) -> Array:
        return self.twin.counts

    @cached_property
    def standardised(self) -> Array:
        return (self.positions - self.positions.mean(0)) / np.maximum(self.positions.std(0), _TINY)

    @cached_property
    def _sphered(self) -> Array:
        """Uncorrelated coordinates of unit variance, without the directions in which nothing varies."""
        left, lengths, _ = np.linalg.svd(self.standardised, full_matrices=False)
        return left[:, lengths >= _LEAST_VARIATION * lengths[0]] * np.sqrt(len(left))

    def _row(self, chances: Array) -> int:
        chances = chances + _TINY
        return self.rng.choice(len(chances), p=chances / chances.sum())

    def _around_random_rows(self, positions: Array, groups: int) -> Array:
        distances = np.full((self.k, len(positions)), np.inf)
        nearest = np.ones(len(positions))
        power = self.rng.integers(_SEEDING_POWERS)
        for c in self.rng.permutation(self.k)[:groups]:
            centre = positions[self._row(self.counts * nearest**power * (nearest > 0))]
            distances[c] = ((positions - centre) ** 2).sum(1)
            nearest = distances.min(0)
        return (distances.argmin(0) == np.arange(self.k)[:, None]).astype(float)

    def random(self, *, empty: bool = False) -> Array:
        """The rows nearest to each of K random ones, with columns weighted at random; `empty` leaves a group out."""
        stretch = self.rng.gamma(self.rng.choice(_STRETCH_SHAPES), size=self.positions.shape[1])
        return self._around_random_rows(self.standardised * stretch, self.k - 1 if empty else self.k)

    def along_least_normal_axes(self) -> Array:
        """The same, in the directions in which the rows look least like one normal."""
        axes = self._least_normal_axes[:, : self.rng.integers(1, self.k + 1)]
        return self._around_random_rows(self._sphered @ axes, self.k)

    @cached_property
    def _least_normal_axes(self) -> Array:
        """Up to K orthogonal ones. Each is the best of many power iterations on the third or the fourth cumulant."""
        z = self._sphered
        axes = np.empty((z.shape[1], 0))
        use_fourth = np.arange(_PURSUITS) % 3 > 0
        for _ in range(min(self.k, z.shape[1])):
            tries = self.rng.standard_normal((z.shape[1], _PURSUITS))
            for _ in range(_PURSUIT_STEPS):
                tries -= axes @ (axes.T @ tries)
                best = tries = tries / np.maximum(np.linalg.norm(tries, axis=0), _TINY)
                y = np.clip(z @ tries, -_WINSORISED, _WINSORISED)
                squares = y * y
                tries = z.T @ np.where(use_fourth, y * (squares - 3), squares)
            bimodality = ((y * squares).mean(0) ** 2 + 1) / np.maximum((squares * squares).mean(0), _TINY)
            axes = np.column_stack([axes, best[:, bimodality.argmax()]])
        return axes

    def with_split(self, responsibilities: Array, empty: int) -> Array:
        """The empty group takes half of another: one side of a plane, or its inner rows."""
        host = responsibilities[self._row(responsibilities @ self.counts)]
        z = self.standardised if self.rng.random() < 1 - _SPHERED_SPLITS else self._sphered
        counts = host * self.counts + _TINY
        centred = z - counts @ z / counts.sum()
        if self.rng.random() < _INNER_SPLITS:
            score = (centred**2).sum(1)
        else:
            score = centred @ centred[self._row(counts * (centred**2).sum(1))]
        return _with_rows_moved(responsibilities, empty, host * (score <= score[self._row(counts)]))

    def with_strays_moved(self, responsibilities: Array, closeness: Array) -> Array:
        """Some of the farthest rows go to one group. Each stretches the group that holds it, which keeps it."""
        most = max(_FEWEST_STRAYS, _STRAY_SHARE * len(closeness))
        strays = np.argsort(closeness)[: int(most ** self.rng.random())]
        claimed = np.zeros(len(closeness))
        claimed[strays] = self.rng.random(len(strays)) < self.rng.uniform(*_STRAY_CHANCES)
        return _with_rows_moved(responsibilities, int(self.rng.integers(self.k)), claimed)

    def with_random_patch(self, responsibilities: Array, empty: int) -> Array:
        """The empty group takes the rows nearest to a random one."""
        return self._with_patch(responsibilities, empty, self._row(self.counts), len(self.counts) / self.k)

    def with_tail(self, responsibilities: Array, empty: int) -> Array:
        """The empty group takes the rows at one end of a column."""
        column = self.positions[:, self.rng.integers(self.positions.shape[1])] * self.rng.choice([-1, 1])
        return self._with_patch(responsibilities, empty, int(column.argmax()), len(self.counts) / self.k)

    def with_crowded_patch(self, responsibilities: Array, empty: int, centres: Array) -> Array:
        """The same around one of `centres`, the earlier ones more often."""
        centre = centres[int(len(centres) ** self.rng.random()) - 1]
        return self._with_patch(responsibilities, empty, centre, min(_LARGEST_PATCH, len(self.counts) / self.k))

    def _with_patch(self, responsibilities: Array, empty: int, centre: int, largest: float) -> Array:
        z = self._sphered
        distances = ((z - z[centre]) ** 2).sum(1)
        fewest = min(z.shape[1] + 2, largest)  # one more row than a covariance needs
        size = min(int(fewest * (largest / fewest) ** self.rng.random()), len(z) - 1)
        return _with_rows_moved(responsibilities, empty, distances <= np.partition(distances, size)[size])

    @cached_property
    def _complete_rows(self) -> Array:
        """A blank cell is placed at the mean, where such rows would seem to crowd. Failing any others, all count."""
        complete = np.isfinite(self.twin.values).all(1)
        return np.flatnonzero(complete) if complete.any() else np.arange(len(complete))

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._sphered[self._complete_rows])

    def crowded_rows(self, log_density: Array) -> Array:
        """The rows whose neighbours lie far closer than a fit's density, at each row, would have them."""
        z = self._sphered
        rows = self.rng.permutation(self._complete_rows)[:_ROWS_TRIED]
        neighbours = min(self.rng.choice(_NEIGHBOURS), len(rows))
        reach, _ = self._tree.query(z[rows], [neighbours], eps=_ROUGH_NEIGHBOURS)
        expected = z.shape[1] * np.log(reach.ravel() + _TINY) + log_density[rows]
        return rows[np.argsort(expected)[:_CROWDED_ROWS]]


def random_starts(twin: Twin, n: int, rng: np.random.Generator, *, empty: bool = False) -> list[Array]:
    """Vectors that each summarise the rows nearest to K random ones; with `empty`, one component gets no rows."""
    if len(twin.counts) > _START_ROWS:
        twin = twin.on_sample(_START_ROWS, rng)
    groupings = Groupings(twin, rng)
    return [twin.coordinates(twin.summaries.rough(groupings.random(empty=empty))) for _ in range(n)]


def random_parameters(twin: Twin, n: int, rng: np.random.Generator) -> Named:
    """`n` sets of parameters that suit the rows and keep the fixed values, each array (n, K, ...)."""
    return twin.parameters(np.array(random_starts(twin, n, rng)))


def _with_rows_moved(responsibilities: Array, group: int, claimed: Array) -> Array:
    """`claimed` is the part of each row that goes to the group."""
    moved = responsibilities * (1 - claimed)
    moved[group] += claimed
    return moved
