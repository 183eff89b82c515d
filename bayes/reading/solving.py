"""Solving equations whose unknowns and residuals may be of any size."""

from collections.abc import Callable

import numpy as np

from bayes.arrays import Array

_MOST_STEPS = 200  # a variance on its way to 0 takes one for each factor e
_DAMPINGS = 0.5 ** np.arange(40)
_DIFFERENCE = 1e-5  # relative; about the cube root of float64's rounding, which is best for central differences
_DEPENDENT = 1e-9  # a singular value that such differences cannot tell from 0


@np.errstate(all="ignore")
def root(residuals: Callable[[Array], Array], x: Array) -> Array:
    """By damped Gauss-Newton steps, as far as they help.

    A step is accepted if the correction that is left is shorter (Deuflhard's test), which no scaling of the residuals
    changes. SciPy's solvers test the residuals' norm, and crawl where covariances span orders of magnitude.
    """
    for _ in range(_MOST_STEPS):
        inverse = _inverse_jacobian(residuals, x)
        step = -inverse @ residuals(x)
        sizes = np.maximum(np.abs(x), 1)
        length = np.linalg.norm(step / sizes)
        for damping in _DAMPINGS:
            if np.linalg.norm(inverse @ residuals(x + damping * step) / sizes) < (1 - damping / 2) * length:
                x = x + damping * step
                break
        else:
            break
    return x


def _inverse_jacobian(residuals: Callable[[Array], Array], x: Array) -> Array:
    steps = _DIFFERENCE * np.maximum(np.abs(x), 1)
    changes = np.nan_to_num(
        [residuals(x + step) - residuals(x - step) for step in np.diag(steps)], posinf=0, neginf=0
    ).T
    rows = np.abs(changes).max(axis=1, keepdims=True)
    rows[rows == 0] = np.inf
    return 2 * steps[:, None] * np.linalg.pinv(changes / rows, _DEPENDENT) / rows.T
