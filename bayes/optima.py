"""Ascents from random starts, or from near a given point."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from bayes.arrays import Array, Named
from bayes.ascent import Ascent, Peak
from bayes.families.base import Family
from bayes.groupings import Groupings
from bayes.mixture import Goal, Mixture

SAME = 1e-3  # values this close are taken for one optimum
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


def sample_size(mixture: Mixture) -> int:
    return max(_SAMPLE_ROWS, 10 * mixture.size)


def sampled(family: Family, size: int, rng: np.random.Generator) -> Family:
    """The family on random rows, with counts that make them stand for all the data."""
    rows = rng.choice(len(family.values), size, p=family.counts / family.counts.sum())
    return replace(family, values=family.values[rows], counts=np.full(size, family.counts.sum() / size))


def random_starts(mixture: Mixture, n: int, rng: np.random.Generator, *, empty: bool = False) -> list[Array]:
    """Each summarises the rows nearest to K random ones; with `empty`, one component gets no rows."""
    family = mixture.family
    if len(family.values) > _START_ROWS:
        family = sampled(family, _START_ROWS, rng)
    groupings = Groupings(family, mixture.k, rng)
    shares = (groupings.random(empty=empty) * family.counts for _ in range(n))
    return [mixture.coordinates(mixture.summarise(share, family)) for share in shares]


def distinct_peaks(
    mixture: Mixture, goal: Goal, starts: Iterable[Array], rng: np.random.Generator, within: float = np.inf
) -> list[tuple[Peak, int]]:
    """The distinct peaks, highest first, with their hits. Large data is scouted on a sample that stands for it all."""
    family, full = mixture.family, ascent(mixture, goal)
    size, scout, weight = sample_size(mixture), full, 1.0
    if len(family.values) > 2 * size:
        some = sampled(family, size, rng)
        scout, weight = ascent(mixture.on_rows(some.values, some.counts), goal), family.counts.sum() / size
    runs = [scout.run(start, None, _SCOUTING_ITERATIONS) for start in starts]
    ends = by_level(runs, lambda run: run.value)
    peaks = [(scout.to_peak(group[0].vector), len(group)) for group in ends[: 2 * _MOST_POLISHED]]
    if scout is not full:
        sound = [peak.value for peak, _ in peaks if peak.converged]
        near = [(p, hits) for p, hits in peaks if p.converged and p.value > max(sound) - 25 * weight] or peaks[:1]
        peaks = [(full.to_peak(peak.vector, peak.scale), hits) for peak, hits in _merged(near)[: _MOST_POLISHED // 2]]
    best = max((peak.value for peak, _ in peaks), default=0)
    return [(peak, hits) for peak, hits in _merged(peaks) if peak.value > best - within]


def by_level[T](found: Iterable[T], value: Callable[[T], float]) -> list[list[T]]:
    """Those of finite value, highest first, in groups that count as one optimum."""
    groups: list[list[T]] = []
    for item in sorted((item for item in found if np.isfinite(value(item))), key=value, reverse=True):
        if groups and value(groups[-1][0]) - value(item) < SAME:
            groups[-1].append(item)
        else:
            groups.append([item])
    return groups


def _merged(peaks: list[tuple[Peak, int]]) -> list[tuple[Peak, int]]:
    """The highest peak of each level, with the hits of all."""
    return [(group[0][0], sum(hits for _, hits in group)) for group in by_level(peaks, lambda pair: pair[0].value)]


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
        run = climber.run(peak.vector + peak.scale @ direction * radius / np.linalg.norm(direction), peak.scale)
        if run.finished and abs(run.value - peak.value) < SAME / 10:
            end = replace(peak, vector=run.vector, value=run.value)
        else:
            end = climber.to_peak(run.vector, peak.scale)
        found.append(as_optimum(mixture, end))
    return found
