"""Differences of log-gamma functions that keep their digits at any size."""

import numpy as np

from em.arrays import Array

_LARGE = 30.0  # from here on, four terms of Stirling's series leave under 1e-16


def stirling_remainder(a: Array) -> Array:
    """log Γ(a) - ((a - 1/2) log a - a + log(2π) / 2)."""
    from scipy.special import gammaln  # takes as long as a whole fit of another family

    u = 1 / a**2
    series = (1 / 12 - u * (1 / 360 - u * (1 / 1260 - u / 1680))) / a
    if (a >= _LARGE).all():
        return series
    return np.where(a >= _LARGE, series, gammaln(a) - (a - 0.5) * np.log(a) + a - np.log(2 * np.pi) / 2)


def log_rising_ratio(a: Array, n: Array) -> Array:
    """log(Γ(a + n) / (Γ(a) aⁿ)), which falls to 0 as a grows."""
    return (a + n - 0.5) * np.log1p(n / a) - n + stirling_remainder(a + n) - stirling_remainder(a)
