"""Small groups that a Gaussian fit overlooks: patches of rows far denser than the fit expects.

Random starts seldom land on 60 rows in 40,000, and a sample hides them. So every row is put in a cell of a k-d tree,
cells and the tightest knots in them are scored against the fit's density, and the best are then measured properly.
All of this happens in coordinates in which the pooled covariance is the identity.
"""

from dataclasses import dataclass

import numpy as np

from em.arrays import Array

_LEAF_ROWS = 32  # about the smallest group that can outgain chance among many thousand rows
_CELL_SIZES = 4  # leaves, and cells up to 8 times as large; a sample shows groups larger than that
_KNOT_ROWS = (4, 10)  # a cell's walls may cut a small group, and leave this many of its rows among others
_LEAVES_AT_ONCE = 512  # their tables of distances then take some megabytes
_FEWEST_ROWS = 4  # a variance from fewer is mostly chance
_SEEDS_A_SIZE = 6  # each is measured against all the rows
_NEIGHBOURS = 1024  # twice the largest patch, so that the rows around it count too
_RADII = 10  # tried for each patch, each holding about 1.7 times the rows of the last
_LEAST_VARIANCE = 1e-8  # where no resolution is known


@dataclass(frozen=True)
class Patch:
    """A sphere, and about what a component on it would add to the log-likelihood."""

    centre: Array
    variance: float
    weight: float
    gain: float


@dataclass(frozen=True)
class Rows:
    """`z` is (rows, D), and `log_density` the fit's at each row, in the same coordinates."""

    z: Array
    counts: Array
    log_density: Array
    step_variance: float
    """That of a patch as narrow as the data's resolution."""

    @property
    def least_variance(self) -> float:
        """Ties would otherwise outscore every real group."""
        return max(self.step_variance, _LEAST_VARIANCE)


def patches(rows: Rows, most: int, own_variance: bool, rng: np.random.Generator) -> list[Patch]:
    """The most promising patches that do not overlap. Without `own_variance`, each has the pooled one."""
    seeds = list(rows.z[np.argsort(rows.log_density)[:_SEEDS_A_SIZE]])
    if own_variance:
        leaves = _leaves(rows.z, rng)
        seeds += _densest_cells(rows, leaves) + _tightest_knots(rows, leaves)
    squares, chosen = np.einsum("nd,nd->n", rows.z, rows.z), list[Patch]()
    for patch in sorted((_patch(rows, squares, seed, own_variance) for seed in seeds), key=lambda p: -p.gain):
        if not any(_overlap(patch, other) for other in chosen):
            chosen.append(patch)
    return chosen[:most]


def _overlap(a: Patch, b: Patch) -> bool:
    """Whether two patches are of one size to within a factor of two, and each holds the other's centre."""
    narrower, wider = sorted((a.variance, b.variance))
    return wider < 4 * narrower and bool(np.mean((a.centre - b.centre) ** 2) < narrower)


def _leaves(z: Array, rng: np.random.Generator) -> Array:
    """Rows, (leaves, rows a leaf), such that each half, quarter and so on is a cell. A few rows are left over."""
    depth = max(int(np.log2(len(z) / _LEAF_ROWS)), 0)
    order = rng.permutation(len(z))[: len(z) >> depth << depth]
    for level, column in enumerate(np.resize(rng.permutation(z.shape[1]), depth)):
        order = order.reshape(2**level, -1)
        order = np.take_along_axis(order, np.argpartition(z[order, column], order.shape[1] // 2), 1)
    return order.reshape(2**depth, -1)


def _tightest_knots(rows: Rows, leaves: Array) -> list[Array]:
    """The rows, at most one a leaf, whose neighbours in it lie far closer than the fit's density would have them."""
    ranks, reaches = [rank for rank in _KNOT_ROWS if rank < leaves.shape[1]], []
    for first in range(0, len(leaves), _LEAVES_AT_ONCE):
        z = rows.z[leaves[first : first + _LEAVES_AT_ONCE]]
        z = z - z[:, :1]
        squares = np.einsum("lnd,lnd->ln", z, z)
        reaches.append(np.sort(squares[:, :, None] + squares[:, None] - 2 * z @ z.mT)[..., ranks])
    centres: list[Array] = []
    for reach in np.moveaxis(np.maximum(np.concatenate(reaches), rows.z.shape[1] * rows.least_variance), -1, 0):
        expected = rows.z.shape[1] / 2 * np.log(reach) + rows.log_density[leaves]
        best = np.argsort(expected.min(1))[:_SEEDS_A_SIZE]
        centres += list(rows.z[leaves[best, expected[best].argmin(1)]])
    return centres


def _densest_cells(rows: Rows, leaves: Array) -> list[Array]:
    """The centres of the cells of each size whose own spherical normal beats the fit by most."""
    z, counts, d, centres = rows.z[leaves], rows.counts[leaves], rows.z.shape[1], []
    sizes, logs = counts.sum(1), (counts * rows.log_density[leaves]).sum(1)
    sums, squares = np.einsum("cn,cnd->cd", counts, z), np.einsum("cn,cnd,cnd->c", counts, z, z)
    for _ in range(min(_CELL_SIZES, int(np.log2(len(leaves))))):
        means = sums / sizes[:, None]
        variances = np.maximum((squares / sizes - (means**2).sum(1)) / d, rows.least_variance)
        own = np.log(sizes / rows.counts.sum()) - d / 2 * np.log(2 * np.pi * np.e * variances)
        centres += list(means[np.argsort(logs - sizes * own)[:_SEEDS_A_SIZE]])
        sizes, logs, sums, squares = (halves[::2] + halves[1::2] for halves in (sizes, logs, sums, squares))
    return centres


def _patch(rows: Rows, squares: Array, centre: Array, own_variance: bool) -> Patch:
    """The best of the spheres about a centre that hold from few rows to many, at half of those rows' weight."""
    n, d = rows.counts.sum(), len(centre)
    near = np.argpartition(squares - 2 * (rows.z @ centre), min(_NEIGHBOURS, len(squares)) - 1)[:_NEIGHBOURS]
    distances = ((rows.z[near] - centre) ** 2).sum(1)
    order = np.argsort(distances)
    distances, counts, logs = distances[order], rows.counts[near[order]], rows.log_density[near[order]]
    fewest = min(max(d + 1, _FEWEST_ROWS), len(near)) if own_variance else 1
    last = np.unique(np.geomspace(fewest, max(len(near) // 2, fewest), _RADII).astype(int)) - 1
    held = counts.cumsum()[last]
    variances = np.ones(len(last))
    if own_variance:
        variances = np.maximum((counts * distances).cumsum()[last] / held / d, rows.least_variance)
    weights = held / n / 2
    own = np.log(weights / (1 - weights)) - d / 2 * np.log(2 * np.pi * variances)
    odds = own[:, None] - distances / variances[:, None] / 2 - logs
    gains = np.logaddexp(0, odds) @ counts + n * np.log1p(-weights)
    best = gains.argmax()
    return Patch(centre, float(variances[best]), float(weights[best]), float(gains[best]))
