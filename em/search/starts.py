"""Starting points. Each is an M-step on a random partition of the rows, so none depends on the data's units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from em.arrays import Array
from em.data.rows import Data
from em.engine.step import from_responsibilities, memberships
from em.model.mixture import Model
from em.search import outliers
from em.search.projections import splitting_directions

_MOST_FEATURES = 40
_FEWEST_TO_HIDE = 3  # in fewer columns, random starts find any direction that splits the rows
_FARTHEST_ROWS = 40
_VIEW_CHANCES = (0.4, 0.35, 0.25)
_PSEUDO_ROWS = 0.1  # every component gets this much of all the data, which keeps it off the boundary
_TRACE = 1e-30  # in every third start instead, since a tenth of a row near 9999 would swamp a variance


def neutral_point(model: Model, data: Data) -> Array:
    """K copies of one broad component, with the fixed values in place."""
    one = (model.family.neutral(data) or {}) | {"weights": np.array(1.0)}
    return model.normalise(model.pack({name: np.repeat([value], model.k, axis=0) for name, value in one.items()}))


@dataclass
class Starts:
    model: Model
    data: Data
    rng: np.random.Generator

    def under(self, model: Model) -> "Starts":
        """Starts on the same rows for another structure of the family."""
        other = Starts(model, self.data, self.rng)
        other._views = self._views
        return other

    @cached_property
    def _views(self) -> Array:
        """The rows standardised, decorrelated as well, and along the directions that split them best.

        The shape is (3, rows, features).
        """
        standardised, whitened = self._standardised()
        if whitened.shape[1] < _FEWEST_TO_HIDE or not self.model.entries("covariance").any():
            return np.array([standardised, whitened, standardised])
        directions = splitting_directions(whitened, self.data.multiplicities, max(self.model.k - 1, 1), self.rng)
        repeated = directions[:, np.arange(whitened.shape[1]) % directions.shape[1]]
        return np.array([standardised, whitened, whitened @ repeated])

    def _standardised(self) -> tuple[Array, Array]:
        """The rows standardised column by column, and decorrelated as well; each (rows, features)."""
        x, counts = self.model.family.features(self.data.values).T, self.data.multiplicities
        seen = counts[:, None] * np.isfinite(x)
        x = np.nan_to_num(x - np.nansum(seen * x, 0) / np.maximum(seen.sum(0), 1e-300))
        x /= np.maximum(np.abs(x).max(0), 1e-300)
        x /= np.maximum(np.sqrt(counts @ x**2 / counts.sum()), 1e-300)
        values, vectors = np.linalg.eigh((x.T * counts) @ x / counts.sum())
        values, vectors = np.maximum(values, 1e-6), vectors * np.where(vectors[0] < 0, -1, 1)
        if len(values) > _MOST_FEATURES:
            x = x @ vectors[:, -_MOST_FEATURES:]
            return x, x / np.sqrt(values[-_MOST_FEATURES:])
        return x, x @ (vectors / np.sqrt(values)) @ vectors.T

    def _coordinates(self, n: int) -> Array:
        """A notion of distance for each start, (n, rows, features): any view, in all columns or a few."""
        z = self._views[self.rng.choice(3, n, p=_VIEW_CHANCES)]
        keep = self.rng.random((n, 1, z.shape[-1]))
        return z * (keep >= keep.max(-1, keepdims=True) * self.rng.choice([0, 0, 0.6, 1], (n, 1, 1)))

    def _pick(self, chances: Array) -> Array:
        """One row for each start."""
        cumulative = (chances + 1e-300).cumsum(-1)
        return (cumulative < self.rng.random((len(chances), 1)) * cumulative[:, -1:]).sum(-1)

    def fresh(self, n: int) -> Array:
        """Partitions around random rows: spread out as in k-means++ or not, and with or without k-means steps."""
        k, counts, every = self.model.k, self.data.multiplicities, np.arange(n)
        z = self._coordinates(n)
        reach = self.rng.choice([0, 1, 1, 2], (n, 1))
        labels, nearest = np.zeros((n, self.data.size), int), np.ones((n, self.data.size))
        for c in range(k):
            distance = _distances(z, z[every, self._pick(counts * nearest**reach * (nearest > 0))])
            closer = (distance < nearest) | (c == 0)
            labels, nearest = np.where(closer, c, labels), np.where(closer, distance, nearest)
        half = slice(0, n // 2)
        for _ in range(4):
            member = _one_hot(labels[half], k) * counts
            centres = member @ z[half] / np.maximum(member.sum(-1, keepdims=True), 1e-300)
            labels[half] = ((centres**2).sum(-1)[:, None] - 2 * z[half] @ centres.swapaxes(1, 2)).argmin(-1)
        labels[n - n // 10 :] = self.rng.integers(k, size=(n // 10, self.data.size))
        shuffled = self.rng.permuted(np.tile(np.arange(k), (n, 1)), axis=1)
        return self._points(_one_hot(np.take_along_axis(shuffled, labels, 1), k))

    def moves(self, points: Array, n: int) -> Array:
        """Neighbours of good fits: one component is taken away, and placed on a patch of rows or on half of another."""
        k, counts, every = self.model.k, self.data.multiplicities, np.arange(n)
        parents, moved = points[every % len(points)], self.rng.integers(k, size=n)
        empty = self.model.unpack(parents)["weights"] == 0
        moved = np.where(empty.any(-1), empty.argmax(-1), moved)
        parents[every, moved, 0] *= np.where(self.rng.random(n) < 0.8, 1e-200, 1)
        shares = np.nan_to_num(memberships(self.model.family, self.model.unpack(parents), self.data.block())[0])
        z = self._coordinates(n)
        seeds = self._pick(counts ** self.rng.integers(2, size=(n, 1)))
        distance = _distances(z, z[every, seeds])
        largest = max(self.data.size / k, 2)
        size = np.exp(self.rng.uniform(np.log(min(z.shape[-1] + 2, largest)), np.log(largest), n)).astype(int)
        patch = distance <= np.sort(distance)[every, np.minimum(size, self.data.size) - 1, None]
        host = shares[every, shares[every, :, seeds].argmax(-1)]
        half = host * (distance <= _distances(z, z[every, self._pick(host * counts * distance)]))
        claimed = np.where(self.rng.random((n, 1)) < 0.5, patch, half)
        shares *= 1 - claimed[:, None]
        shares[every, moved] += claimed
        return self._points(shares)

    def reassignments(self, point: Array, n: int) -> Array:
        """Neighbours of a good fit in which some of the farthest rows go to one component."""
        distances, ways = outliers.Distances.of(self.model, self.data, point), []
        farthest = np.argsort(-distances.by_row)[:_FARTHEST_ROWS]
        for _ in range(n):
            rows = farthest[: int(len(farthest) ** self.rng.random()) + 1]
            rows = rows[self.rng.random(len(rows)) < self.rng.choice([0.3, 1])]
            ways.append(distances.given_to(int(self.rng.integers(self.model.k)), rows))
        return self._points_near(point, ways)

    def with_outliers_moved(self, point: Array) -> list[Array]:
        """A fit with its outliers shared out in other ways; nothing if it has none."""
        ways = outliers.other_ways(self.model, self.data, point)
        return list(self._points_near(point, ways)) if ways else []

    def on_patches(self, point: Array, most: int) -> Array:
        """A fit with its lightest component put on each of the small groups of rows that the others overlook."""
        model, parameters = self.model, self.model.unpack(point)
        components = model.family.overlooked(parameters, self.data, most, self.rng)
        points = np.repeat(point[None], len(components), axis=0)
        for start, component in zip(points, components, strict=True):
            start[parameters["weights"].argmin()] = model.pack(component)
        return model.normalise(points)

    def _points_near(self, point: Array, responsibilities: list[Array]) -> Array:
        """An M-step on each, which changes no more than they do: blank cells are filled in as the fit has them."""
        points = np.repeat(point[None], len(responsibilities), axis=0)
        return from_responsibilities(self.model, self.data, points, np.array(responsibilities))

    def _points(self, responsibilities: Array) -> Array:
        counts = self.data.multiplicities
        typical = np.minimum(responsibilities @ counts / np.maximum(responsibilities.sum(-1), 1e-300), 1)
        pseudo_rows = np.full((len(responsibilities), 1), _PSEUDO_ROWS)
        if self.model.entries("covariance").any():
            pseudo_rows[::3] = _TRACE
        responsibilities += (pseudo_rows * np.where(typical > 0, typical, 1) / counts.sum())[..., None]
        neutral = np.repeat(neutral_point(self.model, self.data)[None], len(responsibilities), axis=0)
        return from_responsibilities(self.model, self.data, neutral, responsibilities)


def _distances(z: Array, centres: Array) -> Array:
    gaps = z - centres[:, None]
    return np.einsum("snf,snf->sn", gaps, gaps)


def _one_hot(labels: Array, k: int) -> Array:
    return (labels[:, None] == np.arange(k)[:, None]).astype(float)
