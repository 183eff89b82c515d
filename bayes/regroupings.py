"""Starts for data that has more well-separated groups than the model has components.

Each way to give whole groups to the components is then a maximum of its own, with a narrow basin. They are searched
best first, by moving one group or exchanging two.
"""

import heapq
from collections.abc import Iterator
from itertools import combinations, product

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from bayes.arrays import Array
from bayes.samples import drawn_rows
from bayes.starts import Starts

type _Allocation = tuple[int, ...]
"""Each group's component."""

_CLUSTERED_ROWS, _MOST_GROUPS = 600, 20  # a group of 1% is then likely to show
_SEPARATED = 2.0  # times the greatest height in Ward's tree within the groups
_OF_EQUAL_ROWS = 0.1  # of the tree's height; were it 0, every pattern of a small table would be a group
_MOST_TRIED, _CHEAP = 1000, 8000  # a dearer twin gets fewer tries
_WITHIN_REACH = 15.0  # of the best log-likelihood; the modes' volumes seldom differ by more


def regroupings(starts: Starts, most: int) -> list[Array]:
    """The best groupings of the rows, (K, rows), that keep each separated group whole; none without such groups."""
    twin = starts.twin
    if twin.k == 1 or twin.values.shape[1] == 1 or (groups := _separated_groups(starts)) is None:
        return []
    exchangeable = len(set(twin.groups)) == 1
    budget = _MOST_TRIED * min(twin.share_of_starts, _CHEAP / twin.cost) / twin.summaries.evaluations

    def grouping(allocation: _Allocation) -> Array:
        return (np.array(allocation)[groups] == np.arange(twin.k)[:, None]).astype(float)

    values: dict[_Allocation, float] = {}
    waiting = [(0.0, tuple(group % twin.k for group in range(groups.max() + 1)))]
    while waiting and len(values) < budget:
        _, parent = heapq.heappop(waiting)
        for neighbour in _neighbours(parent, twin.k):
            allocation = _in_order_of_appearance(neighbour) if exchangeable else neighbour
            if allocation not in values and len(set(allocation)) == twin.k and len(values) < budget:
                values[allocation] = starts.sharpened(grouping(allocation), 1)[0].value
                heapq.heappush(waiting, (-values[allocation], allocation))
    ranked = sorted(values, key=values.__getitem__, reverse=True)[:most]
    return [grouping(own) for own in ranked if values[own] > values[ranked[0]] - _WITHIN_REACH]


@np.errstate(invalid="ignore")
def _separated_groups(starts: Starts) -> Array | None:
    """Each row's group, where Ward's tree has its widest gap among more than K groups."""
    positions, twin = starts.groupings.standardised, starts.twin
    rows, _ = drawn_rows(twin.counts, _CLUSTERED_ROWS, np.random.default_rng(0))
    tree = linkage(positions[rows], "ward")
    heights = tree[::-1, 2]
    sizes = np.arange(twin.k + 1, _MOST_GROUPS + 1)
    gaps = heights[sizes - 2] / np.where(heights[sizes - 1] > 0, heights[sizes - 1], _OF_EQUAL_ROWS * heights[0])
    if not gaps.max(initial=0) > _SEPARATED:
        return None
    labels = fcluster(tree, sizes[gaps.argmax()], "maxclust")
    centres = np.array([positions[rows[labels == label]].mean(0) for label in np.unique(labels)])
    return ((centres**2).sum(1) - 2 * positions @ centres.T).argmin(1)


def _neighbours(allocation: _Allocation, k: int) -> Iterator[_Allocation]:
    groups = range(len(allocation))
    moves = [{group: component} for group, component in product(groups, range(k))]
    exchanges = [{a: allocation[b], b: allocation[a]} for a, b in combinations(groups, 2)]
    for change in moves + exchanges:
        yield tuple(change.get(group, allocation[group]) for group in groups)


def _in_order_of_appearance(allocation: _Allocation) -> _Allocation:
    numbers: dict[int, int] = {}
    return tuple(numbers.setdefault(component, len(numbers)) for component in allocation)
