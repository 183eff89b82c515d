"""A Gaussian mixture as a guide to where the components of a user's model may lie."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import softmax

from bayes.arrays import Array, Named
from bayes.families.gaussian.family import Gaussian
from bayes.mixture import Mixture
from bayes.optima import SAME
from bayes.reading.rows import Rows
from bayes.search import Search

_CARRIED = 3  # of the Gaussian mixture's best maxima; which is best under the user's model may differ
_MOST_TRIED = 8  # in a round, where some prove degenerate
_MANY_VALUES = 20  # a predictor with fewer would draw components to its own levels
_NARROW = 0.01  # of the variance: what the prior adds to a start
_SINGULAR = 1e-10  # the least eigenvalue of a correlation matrix whose Cholesky factor still has a few digits


def has_gaussian_guide(rows: Rows) -> bool:
    responses = rows.responses
    has_rows = len(responses) > rows.k * (responses.shape[1] + 2)
    return rows.k > 1 and not rows.discrete and has_rows and bool((np.ptp(responses, axis=0) > 0).all())


def relies_on_guide(rows: Rows) -> bool:
    """In several columns an ascent of Q is slow to find a thin component, where a Gaussian's M-step is exact."""
    return has_gaussian_guide(rows) and rows.responses.shape[1] > 1


def guide_columns(rows: Rows) -> Array:
    """A regression's line is a thin group in the response and a predictor together."""
    varied = [column for column in rows.predictors.T if len(np.unique(column)) > _MANY_VALUES]
    return _independent([*rows.responses.T, *varied[:1]])


def guided_starts(
    rows: Rows, carry: Callable[[Array], Array | None], rng: np.random.Generator
) -> Iterator[list[Array]]:
    """Round by round, starts from the new maxima of a Gaussian mixture on the same rows.

    `carry` takes responsibilities to a vector of the user's model, or to None if that is degenerate.
    """
    columns = guide_columns(rows)
    standardised = (columns - columns.mean(0)) / columns.std(0)
    guide = Mixture(Gaussian(), standardised, rows.k, counts=rows.counts, prior={"covariances": {"scale": _NARROW}})
    fewest = columns.shape[1] + 1

    def is_sound(parameters: Named) -> bool:
        covariances = parameters["covariances"]
        sds = np.sqrt(np.linalg.diagonal(covariances))
        correlations = np.nan_to_num(covariances / sds[:, None] / sds[..., None])
        has_rows = (parameters["weights"] * rows.n_observations > fewest).all()
        return bool(has_rows and np.linalg.eigvalsh(correlations).min() > _SINGULAR)

    search, log_terms = Search(guide, rng, is_sound), guide.log_terms()
    carried: list[float] = []
    while True:
        search.run_round(on_all_rows=search.rounds > 1)
        starts = []
        for _ in range(_MOST_TRIED):
            new = (own for own in search.maxima[:_CARRIED] if all(abs(own.value - old) > SAME for old in carried))
            if (optimum := next(new, None)) is None:
                break
            carried.append(optimum.value)
            if (start := carry(softmax(log_terms(guide.coordinates(optimum.parameters)), axis=0))) is None:
                search.discard(optimum)
            else:
                starts.append(start)
        yield starts


def _independent(columns: list[Array]) -> Array:
    """Without those that the others determine, as the last of proportions that add up to 1."""
    kept = columns[:1]
    for column in columns[1:]:
        if np.linalg.eigvalsh(np.corrcoef([*kept, column])).min() > _SINGULAR:
            kept.append(column)
    return np.column_stack(kept)
