"""Maxima of the likelihood alone, from the package's own starts or from near a given point."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes.arrays import Array, Named
from bayes.ascent import Ascent, Peak
from bayes.families.base import Family
from bayes.mixture import Goal, Mixture

N_STARTS = 24
_SAME = 1e-3
_SAMPLE_ROWS, _START_ROWS = 1500, 20_000
_SCOUTING_ITERATIONS = 250
_MOST_POLISHED = 6
_INSIDE = 0.01


@dataclass(frozen=True)
class Optimum:
    """`value` is the target's there, and `hits` the number of starts that reached it."""

    parameters: Named
    value: float
    converged: bool
    hits: int = 1


@dataclass(frozen=True)
class Neighbourhood:
    """Ascents of the likelihood from a point itself, and from it with boundary values moved inward."""

    direct: Optimum
    inward: Optimum | None
    curves_upward: bool
    """Whether the likelihood is convex in some direction at the point."""
    peak: Peak


def ascent(mixture: Mixture, goal: Goal) -> Ascent:
    return Ascent(mixture.target(goal), mixture.bounded)


def as_optimum(mixture: Mixture, peak: Peak, hits: int = 1) -> Optimum:
    return Optimum(mixture.parameters(peak.vector), peak.value, peak.converged, hits)


def _sample(family: Family, size: int, rng: np.random.Generator) -> dict[str, Any]:
    """Random rows, with counts that make them stand for all the data."""
    rows = rng.choice(len(family.values), size, p=family.counts / family.counts.sum())
    return {"values": family.values[rows], "counts": np.full(size, family.counts.sum() / size)}


def random_starts(mixture: Mixture, n: int, rng: np.random.Generator, *, empty: bool = False) -> list[Array]:
    """Each summarises the rows nearest to K random ones; with `empty`, one component gets no rows."""
    family, starts = mixture.family, []
    if len(family.values) > _START_ROWS:
        family = replace(family, **_sample(family, _START_ROWS, rng))
    positions = family.positions()
    positions = (positions - positions.mean(0)) / np.maximum(positions.std(0), 1e-300)
    for _ in range(n):
        stretched = positions * rng.gamma(rng.choice([0.3, 30]), size=positions.shape[1])
        distances, nearest, spread = (
            np.full((mixture.k, len(positions)), np.inf),
            np.ones(len(positions)),
            rng.integers(3),
        )
        for c in rng.permutation(mixture.k)[: mixture.k - empty]:
            chances = family.counts * nearest**spread * (nearest > 0) + 1e-300
            distances[c] = ((stretched - stretched[rng.choice(len(chances), p=chances / chances.sum())]) ** 2).sum(1)
            nearest = distances.min(0)
        shares = (distances.argmin(0) == np.arange(mixture.k)[:, None]) * family.counts
        starts.append(mixture.coordinates(mixture.summarise(shares, family)))
    return starts


def distinct_peaks(
    mixture: Mixture, goal: Goal, starts: Iterable[Array], rng: np.random.Generator, within: float = np.inf
) -> list[tuple[Peak, int]]:
    """The distinct peaks, highest first, with their hits. Large data is scouted on a sample that stands for it all."""
    family, full = mixture.family, ascent(mixture, goal)
    size, scout, weight = max(_SAMPLE_ROWS, 10 * mixture.size), full, 1.0
    if len(family.values) > 2 * size:
        scout, weight = ascent(mixture.on_rows(**_sample(family, size, rng)), goal), family.counts.sum() / size
    ends = _grouped((*scout.run(start, None, _SCOUTING_ITERATIONS), 1) for start in starts)
    peaks = [(scout.to_peak(vector), hits) for vector, _, hits in ends[: 2 * _MOST_POLISHED]]
    if scout is not full:
        sound = [peak.value for peak, _ in peaks if peak.converged]
        near = [(p, hits) for p, hits in peaks if p.converged and p.value > max(sound) - 25 * weight] or peaks[:1]
        distinct = _grouped((p, p.value, hits) for p, hits in near)[: _MOST_POLISHED // 2]
        peaks = [(full.to_peak(peak.vector, peak.scale), hits) for peak, _, hits in distinct]
    best = max((peak.value for peak, _ in peaks), default=0)
    return [
        (peak, hits) for peak, value, hits in _grouped((p, p.value, hits) for p, hits in peaks) if value > best - within
    ]


def _grouped[T](found: Iterable[tuple[T, float, int]]) -> list[tuple[T, float, int]]:
    groups: list[tuple[T, float, int]] = []
    for item, value, hits in sorted((entry for entry in found if np.isfinite(entry[1])), key=lambda entry: -entry[1]):
        if groups and groups[-1][1] - value < _SAME:
            groups[-1] = (*groups[-1][:2], groups[-1][2] + hits)
        else:
            groups.append((item, value, hits))
    return groups


def maxima(mixture: Mixture, rng: np.random.Generator, n_starts: int = N_STARTS) -> list[Optimum]:
    """All the distinct maxima of the likelihood that its own starts lead to, highest first, degenerate ones too."""
    peaks = distinct_peaks(mixture, "likelihood", random_starts(mixture, n_starts, rng), rng)
    return [as_optimum(mixture, peak, hits) for peak, hits in peaks]


def explore(mixture: Mixture, parameters: Named) -> Neighbourhood:
    """No gradient acts on a probability at 0 or 1, so a second ascent starts from just inside."""
    climber, at, inside = (
        ascent(mixture, "likelihood"),
        mixture.coordinates(parameters),
        mixture.coordinates(parameters, _INSIDE),
    )
    here = climber.examine(at, climber.examine(at).scale)
    peak = climber.to_peak(at, here.scale)
    inward = None if np.allclose(at, inside) else as_optimum(mixture, climber.to_peak(inside))
    return Neighbourhood(as_optimum(mixture, peak), inward, here.least_curvature < -1e-2, peak)


def nudged(mixture: Mixture, peak: Peak, radius: float, n: int, rng: np.random.Generator) -> list[Optimum]:
    """Ascents from `n` points that lie `radius` standard errors from a peak."""
    climber, found = ascent(mixture, "likelihood"), []
    for direction in rng.standard_normal((n, mixture.size)):
        vector, value = climber.run(
            peak.vector + peak.scale @ direction * radius / np.linalg.norm(direction), peak.scale
        )
        back = abs(value - peak.value) < _SAME / 10
        end = replace(peak, vector=vector, value=value) if back else climber.to_peak(vector, peak.scale)
        found.append(as_optimum(mixture, end))
    return found
