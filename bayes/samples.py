"""Some of a twin's rows, standing for them all."""

import numpy as np

from bayes.arrays import Array
from bayes.twin import Twin

_HOPELESS = 25.0  # in a sample's own log-likelihood: more than an optimum gains by fitting the sample's noise
_CHANCE = 4  # standard errors of a difference between two optima
_FEWEST_ROWS = 1500  # still holds some fifteen rows of a group of 1%
_ROWS_A_PARAMETER = 10  # with fewer, the sample has optima that the data does not


def drawn_rows(counts: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Random rows, and counts for them that add up to the data's."""
    total = counts.sum()
    return rng.choice(len(counts), size, p=counts / total), np.full(size, total / size)


@np.errstate(all="ignore")
def by_row(twin: Twin, vector: Array) -> Array:
    """The log-likelihood of one observation of each row."""
    return np.logaddexp.reduce(twin.log_terms()(vector))


def could_win(sample: Twin, vector: Array, leader: Array, behind: float) -> bool:
    """Whether an optimum that is so far `behind` the leader on a sample could pass it on all the rows.

    Chance plays a large part between optima that fit different rows well.
    """
    gaps = np.nan_to_num(by_row(sample, vector) - by_row(sample, leader), posinf=0.0, neginf=0.0)
    chance = np.linalg.norm(sample.counts * (gaps - np.average(gaps, weights=sample.counts)))
    return bool(behind < _HOPELESS * sample.counts.mean() + _CHANCE * chance)


def scout(twin: Twin, rng: np.random.Generator) -> Twin:
    """The twin on a sample that is large enough to search on; the twin itself if that would not halve the work."""
    size = max(_FEWEST_ROWS, _ROWS_A_PARAMETER * twin.size)
    return twin.on_sample(size, rng) if len(twin.counts) > 2 * size else twin
