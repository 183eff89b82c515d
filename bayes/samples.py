"""Some of a twin's rows, standing for them all."""

import numpy as np

from bayes.arrays import Array
from bayes.twin import Twin

HOPELESS = 25.0
"""An optimum this far behind on a sample, in the sample's own log-likelihood, does not catch up on all the rows."""
_FEWEST_ROWS = 1500  # still holds some fifteen rows of a group of 1%
_ROWS_A_PARAMETER = 10  # with fewer, the sample has optima that the data does not


def drawn_rows(counts: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Random rows, and counts for them that add up to the data's."""
    total = counts.sum()
    return rng.choice(len(counts), size, p=counts / total), np.full(size, total / size)


def scout(twin: Twin, rng: np.random.Generator) -> Twin:
    """The twin on a sample that is large enough to search on; the twin itself if that would not halve the work."""
    size = max(_FEWEST_ROWS, _ROWS_A_PARAMETER * twin.size)
    return twin.on_sample(size, rng) if len(twin.counts) > 2 * size else twin
