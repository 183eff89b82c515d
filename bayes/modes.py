"""The posterior's distinct modes, their masses, and the MAP.

Relabelled copies of a mode have the same density, so modes are told apart by their density alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from bayes.arrays import Named
from bayes.ascent import Peak
from bayes.mixture import Mixture
from bayes.optima import Optimum, as_optimum, ascent, distinct_peaks, random_starts

_NEGLIGIBLE = 12.0  # a mode whose Laplace mass is this many log units behind is not weighed again
_IMPORTANCE_DRAWS = 1000
_TAIL_DF = 8
_INSIDE = 1e-2
_LEAST_MASS = 1e-3


@dataclass(frozen=True)
class Mode:
    """`mass` is the mode's estimated share of the posterior, all its labellings together."""

    parameters: Named
    mass: float
    peak: Peak


def find_modes(
    mixture: Mixture, rng: np.random.Generator, hints: Sequence[Named] = (), n_starts: int = 12
) -> list[Mode]:
    """The modes, heaviest first. `hints` are further starts, such as this package's own maxima.

    Some starts leave a component empty: such a mode is low, but can be wide enough to hold most of the mass.
    """
    starts = [mixture.coordinates(hint, _INSIDE) for hint in hints] + random_starts(mixture, n_starts, rng)
    starts += random_starts(mixture, n_starts // 3 * (mixture.k > 1), rng, empty=True)
    found = [peak for peak, _ in distinct_peaks(mixture, "posterior", starts, rng)]
    peaks = [peak for peak in found if peak.converged and peak.least_curvature > -1e-2] or found[:1]
    laplace = np.array([peak.value + np.linalg.slogdet(peak.scale)[1] for peak in peaks])
    peaks = [peak for peak, level in zip(peaks, laplace, strict=True) if level > laplace.max() - _NEGLIGIBLE]
    masses = softmax([_log_mass(mixture, peak, rng) for peak in peaks]) if len(peaks) > 1 else np.ones(1)
    order = [i for i in np.argsort(-masses) if masses[i] > _LEAST_MASS]
    return [Mode(mixture.parameters(peaks[i].vector), float(masses[i]), peaks[i]) for i in order]


def _log_mass(mixture: Mixture, peak: Peak, rng: np.random.Generator) -> float:
    """Importance sampling from a Student t on the Laplace approximation, up to a constant that all modes share.

    Weights are capped at √draws times their mean (Ionides 2008), so a draw that lands in another mode counts little.
    """
    target, d, n = mixture.target("posterior"), mixture.size, _IMPORTANCE_DRAWS
    z = rng.standard_normal((n, d)) / np.sqrt(rng.chisquare(_TAIL_DF, (n, 1)) / _TAIL_DF)
    proposal = -(_TAIL_DF + d) / 2 * np.log1p((z**2).sum(1) / _TAIL_DF)
    values = np.nan_to_num([target(vector)[0] for vector in peak.vector + z @ peak.scale.T], nan=-np.inf)
    weights = np.where(values > peak.value, -np.inf, values) - proposal
    capped = np.minimum(weights, logsumexp(weights) - np.log(n) / 2)
    return float(logsumexp(capped) + np.linalg.slogdet(peak.scale)[1])


def find_map(mixture: Mixture, modes: Sequence[Mode], hints: Sequence[Named] = ()) -> list[Optimum]:
    """From each mode and then each hint, the maximum of likelihood × prior in the reported parameters: no Jacobian."""
    climber = ascent(mixture, "map")
    peaks = [climber.to_peak(mode.peak.vector, mode.peak.scale) for mode in modes]
    peaks += [climber.to_peak(mixture.coordinates(hint, _INSIDE)) for hint in hints]
    return [as_optimum(mixture, peak) for peak in peaks]
