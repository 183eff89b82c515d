"""When two peaks are one: they are equally high, give each row the same likelihood, and put the same rows together.

Relabelled copies do. Height alone would also merge the mirror images that discrete or symmetric data often has.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from bayes.arrays import Array, Named
from bayes.ascent import Ascent, Quadratic, Run
from bayes.optima import SAME
from bayes.samples import by_row
from bayes.twin import Twin

_MOST_ROWS = 2000  # evenly spaced, they stand for all
_APART = 0.5  # Σ (difference of the rows' log-likelihoods)² is about a squared distance in standard errors
_TAGS = 16  # each adds about 1 to that sum for a component that holds other rows
_SAME_SOLUTION = 0.01  # in log-likelihood; towards a boundary, ascents stop a little apart


@dataclass(frozen=True)
class Solution:
    """The maximum to which the likelihood alone climbs from some parameters."""

    log_likelihood: float
    profile: Array

    @classmethod
    def reached_from(cls, twin: Twin, parameters: Named) -> Self | None:
        end = Ascent.of(twin, "likelihood").converge(twin.coordinates(parameters))
        return cls(end.value, _profile(twin, end.vector)) if np.isfinite(end.value) else None

    def is_as_high_as(self, other: "Solution") -> bool:
        return abs(self.log_likelihood - other.log_likelihood) < _SAME_SOLUTION

    def is_same_as(self, other: "Solution") -> bool:
        return self.is_as_high_as(other) and _alike(self.profile, other.profile)


def distinct[T: (Run, Quadratic)](twin: Twin, ends: Iterable[T], known: Sequence[Quadratic] = ()) -> list[T]:
    """Those of finite value, highest first, each once and none that is `known`."""
    kept: list[T] = []
    for end in sorted((end for end in ends if np.isfinite(end.value)), key=lambda end: end.value, reverse=True):
        earlier: list[Run | Quadratic] = [*known, *kept]
        as_high = [other.vector for other in earlier if abs(other.value - end.value) < SAME]
        if not any(_is_one_peak(twin, end.vector, vector) for vector in as_high):
            kept.append(end)
    return kept


def _is_one_peak(twin: Twin, first: Array, second: Array) -> bool:
    return all(_alike(feature(twin, first), feature(twin, second)) for feature in (_profile, _company))


@np.errstate(all="ignore")
def _company(twin: Twin, vector: Array) -> Array:
    """Which rows share a component, whatever its label: for each row, its component's mean of some random tags."""
    responsibilities = softmax(twin.log_terms()(vector)[:, :: 1 + len(twin.counts) // _MOST_ROWS], 0)
    tags = np.random.default_rng(0).standard_normal((responsibilities.shape[1], _TAGS))
    return responsibilities.T @ (responsibilities @ tags / (1 + responsibilities.sum(1, keepdims=True)))


def _profile(twin: Twin, vector: Array) -> Array:
    step = 1 + len(twin.counts) // _MOST_ROWS
    return (by_row(twin, vector) * np.sqrt(step * twin.counts))[::step]


def _alike(first: Array, second: Array) -> bool:
    return not ((first - second) ** 2).sum() > _APART
