"""A Gaussian mixture as a guide to where the components of a user's multivariate model may lie."""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from bayes.arrays import Array, Named
from bayes.families.gaussian.family import Gaussian
from bayes.mixture import Mixture
from bayes.optima import SAME
from bayes.reading.rows import Rows
from bayes.search import Search

_CARRIED = 3  # of the Gaussian mixture's best maxima; which is best under the user's model may differ
_SINGULAR = 1e-10  # the least eigenvalue of a correlation matrix whose Cholesky factor still has a few digits


def has_gaussian_guide(rows: Rows) -> bool:
    """In several columns an ascent of Q is slow to find a thin component, where a Gaussian's M-step is exact."""
    responses = rows.responses
    return rows.k > 1 and not rows.discrete and responses.shape[1] > 1 and bool((np.ptp(responses, axis=0) > 0).all())


def gaussian_groupings(rows: Rows, rng: np.random.Generator) -> Iterator[list[Array]]:
    """Round by round, the responsibilities at the new maxima of a Gaussian mixture on the same rows."""
    guide = Mixture(Gaussian("full"), rows.responses, rows.k, counts=rows.counts)
    fewest = rows.responses.shape[1] + 1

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
        new = [own for own in search.maxima[:_CARRIED] if all(abs(own.value - old) > SAME for old in carried)]
        carried += [own.value for own in new]
        yield [softmax(log_terms(guide.coordinates(own.parameters)), axis=0) for own in new]
