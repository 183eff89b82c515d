"""Which values of one column a figure covers, and in which bins."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from em import Array, Data, Family
from em.phrases import counted

MOST_BINS = 60
_DRAWS = 1000  # of a component, to see where its values can lie
_TAIL = 0.01  # of the observations at each end, which may be left off the figure
_WORTH_CUTTING = 4  # times wider than the rest: tails that long squeeze it into a few bins


class Extent(NamedTuple):
    least: float
    greatest: float


def support(family: Family, data: Data) -> Extent:
    """Whether the family's values stop at 0 or at 1, going by the data and by draws of an ordinary component.

    Its log-density cannot tell, since many a formula goes on giving numbers beyond the support.
    """
    ordinary = {p.name: p.from_coordinates(np.zeros(p.n_free)) for p in family.parameters}
    draws = family.simulate_like(ordinary, data.values[:, :1].repeat(_DRAWS, axis=1), np.random.default_rng(0))
    values = np.concatenate([draws[0], data.values[0]])
    least = 0.0 if values.min() >= 0 else -np.inf
    if family.discrete and values.min() == 1:
        least = 1.0
    return Extent(least, 1.0 if values.max() <= 1 else np.inf)


def bulk(data: Data, tail: float = _TAIL) -> Extent:
    """The range of the values, without tails that would take up most of it."""
    x = data.values[0]
    inner = Extent(*np.quantile(x, [tail, 1 - tail], weights=data.multiplicities, method="inverted_cdf"))
    if 0 < _WORTH_CUTTING * (inner.greatest - inner.least) < np.ptp(x):
        return inner
    return Extent(x.min(), x.max())


def bin_edges(extent: Extent, resolution: float, most: float) -> Array:
    """Bins a whole number of the data's own steps wide, since any other width draws a comb on rounded values."""
    span = extent.greatest - extent.least + resolution
    width = resolution * np.ceil(span / resolution / most)
    return extent.least - resolution / 2 + width * np.arange((span - resolution / 2) // width + 2)


def note_left_off(axes: Axes, data: Data, edges: Array) -> None:
    """Say how much of the data lies beyond the bins."""
    x = data.values[0]
    if not (beyond := data.multiplicities[(x < edges[0]) | (x > edges[-1])].sum()):
        return
    if data.squares is None:
        amount = counted(round(beyond), "observation")
    else:
        amount = f"{100 * beyond / data.n_observations:.2g}% of the weight"
    note = f"Not shown: {amount} further out; all lie from {x.min():.4g} to {x.max():.4g}"
    axes.set_title(note, fontsize=9, wrap=True)
