"""The posterior's distinct modes, their masses, and the MAP.

Relabelled copies of a mode have the same density, so modes are told apart by their density alone.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from bayes.arrays import Array, Named
from bayes.ascent import Ascent, Quadratic, Run
from bayes.errors import ModelError
from bayes.groupings import random_starts
from bayes.optima import SAME, Optimum, by_level
from bayes.samples import HOPELESS, scout
from bayes.starts import Starts
from bayes.twin import INSIDE, Twin

_STARTS, _EMPTY_STARTS = 12, 4  # a mode with much of the mass has a wide basin, so a few starts find it
_MOVES, _MOST_ROUNDS_OF_MOVES, _PARENTS = 20, 3, 3  # a mode with a small component has a narrow basin
_CHEAP = 8000  # a dearer twin gets fewer moves: with many rows or columns, few modes come near the best
_SCOUTING_ITERATIONS = 250  # enough to tell which starts head for the same mode
_MOST_CONVERGED = 12  # of the distinct ends, since each costs several estimates of the curvature
_MOST_MODES, _MOST_FURTHER_MODES = 12, 4  # from the search, and from draws; a jump looks at each
_MOST_CARRIED = 3  # of a sample's modes go on to all the rows
_NEGLIGIBLE = 12.0  # a mode whose Laplace mass is this many log units behind is not weighed again
_IMPORTANCE_DRAWS = 1000  # give a mass to a few percent
_TAIL_DF = 8  # the proposal's tails must be heavier than the mode's
_LEAST_MASS = 1e-3  # a lighter mode would get a handful of the draws
_CURVED = 0.5  # along its own axes a proper maximum has curvature 1, and a ridge or a boundary about 0
_DELTA_STEP = 1e-3  # standard errors, over which the parameters are linear in their coordinates


@dataclass(frozen=True)
class Mode:
    """`mass` is the mode's estimated share of the posterior, all its labellings together."""

    parameters: Named
    mass: float
    laplace: Quadratic


def find_modes(twin: Twin, rng: np.random.Generator, hints: Sequence[Named] = ()) -> list[Mode]:
    """The modes, heaviest first. `hints` are further starts, such as this package's own maxima.

    Some starts leave a component empty: such a mode is low, but can be wide enough to hold most of the mass.
    """
    starts = [twin.coordinates(hint, INSIDE) for hint in hints] + random_starts(twin, _STARTS, rng)
    starts += random_starts(twin, _EMPTY_STARTS if twin.k > 1 else 0, rng, empty=True)
    if twin.k == 1:  # every grouping is then the same
        starts += next(twin.other_starts(_STARTS, rng, is_sound=lambda _: True))
    sample = scout(twin, rng)
    ends = _on_all_rows(twin, sample, _with_moves(sample, _ends(sample, starts), rng))
    if not ends:
        raise ModelError(
            "the posterior has no density at any start that was tried; check that the prior allows the fit"
        )
    maxima = _maxima(ends) or ends[:1]
    heaviest = max(map(_laplace_log_mass, maxima))
    maxima = [end for end in maxima if _laplace_log_mass(end) > heaviest - _NEGLIGIBLE]
    masses = softmax([_log_mass(twin, end, rng) for end in maxima]) if len(maxima) > 1 else np.ones(1)
    order = [i for i in np.argsort(-masses) if masses[i] > _LEAST_MASS][:_MOST_MODES]
    return [Mode(twin.parameters(maxima[i].vector), float(masses[i]), maxima[i]) for i in order]


def with_modes_near(twin: Twin, modes: Sequence[Mode], draws: Array, rng: np.random.Generator) -> Sequence[Mode]:
    """The same sequence, unless some of the draws climb to other modes. Those follow it, with no mass yet."""
    if len(modes) >= _MOST_MODES + _MOST_FURTHER_MODES:
        return modes
    sample = scout(twin, rng)
    new = _new(_maxima(_on_all_rows(twin, sample, _ends(sample, draws))), [mode.laplace for mode in modes])
    if not new:
        return modes
    return [*modes, *(Mode(twin.parameters(end.vector), 0.0, end) for end in new)][: _MOST_MODES + _MOST_FURTHER_MODES]


def _ends(twin: Twin, starts: Iterable[Array], known: Sequence[Quadratic] = ()) -> list[Quadratic]:
    """Where ascents of the posterior end, highest first, apart from the `known` ends."""
    ascent = Ascent.of(twin, "posterior")
    runs = by_level((ascent.run(start, iterations=_SCOUTING_ITERATIONS) for start in starts), lambda run: run.value)
    tops = [highest for highest, *_ in runs]
    level = max((end.value for end in (*tops, *known)), default=0.0) - _out_of_reach(twin)
    fresh = _new([run for run in tops if run.value > level], known)
    return _new(_distinct(ascent.converge(run.vector) for run in fresh[:_MOST_CONVERGED]), known)


def _out_of_reach(twin: Twin) -> float:
    """A mode this much lower has no mass, though all its parameters were as loose as their priors."""
    return HOPELESS * twin.counts.mean() + twin.size * np.log(1 + twin.counts.sum())


def _with_moves(twin: Twin, ends: list[Quadratic], rng: np.random.Generator) -> list[Quadratic]:
    """Components of the heaviest modes are put elsewhere, for as long as that leads to further modes with some mass."""
    starts, n = Starts(twin, rng), round(_MOVES * min(twin.share_of_starts, _CHEAP / twin.cost))
    for _ in range(_MOST_ROUNDS_OF_MOVES if twin.k > 1 and n else 0):
        parents = sorted(_maxima(ends), key=_laplace_log_mass, reverse=True)[:_PARENTS]
        if not parents:
            break
        with np.errstate(all="ignore"):
            groupings = starts.moves([Optimum.at(twin, parent) for parent in parents], n)
        new = _ends(twin, [twin.coordinates(twin.summaries.rough(grouping)) for grouping in groupings], ends)
        ends = _distinct([*ends, *new])
        if all(_laplace_log_mass(end) < _laplace_log_mass(parents[0]) + np.log(_LEAST_MASS) for end in _maxima(new)):
            break
    return ends


def _on_all_rows(twin: Twin, sample: Twin, ends: list[Quadratic]) -> list[Quadratic]:
    """Where the best of a sample's ends lead."""
    if sample is twin:
        return ends
    converged = [end for end in ends if end.converged]
    margin = HOPELESS * sample.counts.mean()
    promising = [end for end in converged if end.value > converged[0].value - margin] or ends[:1]
    ascent = Ascent.of(twin, "posterior")
    return _distinct(ascent.converge(end.vector, end.scale) for end in promising[:_MOST_CARRIED])


def _maxima(ends: Iterable[Quadratic]) -> list[Quadratic]:
    return [end for end in ends if end.converged and not end.curves_upward]


def _new[T: (Run, Quadratic)](ends: Iterable[T], known: Sequence[Quadratic]) -> list[T]:
    return [end for end in ends if all(abs(end.value - other.value) >= SAME for other in known)]


def _distinct(ends: Iterable[Quadratic]) -> list[Quadratic]:
    return [highest for highest, *_ in by_level(ends, lambda end: end.value)]


def _log_volume(laplace: Quadratic) -> float:
    return float(np.linalg.slogdet(laplace.scale).logabsdet)


def _laplace_log_mass(laplace: Quadratic) -> float:
    return laplace.value + _log_volume(laplace)


def _log_mass(twin: Twin, laplace: Quadratic, rng: np.random.Generator) -> float:
    """Importance sampling from a Student t on the Laplace approximation, up to a constant that all modes share.

    Ratios are capped at √draws times their mean (Ionides 2008), so a draw that lands in another mode counts little.
    """
    target, n = twin.target("posterior"), _IMPORTANCE_DRAWS
    z = rng.standard_normal((n, twin.size)) / np.sqrt(rng.chisquare(_TAIL_DF, (n, 1)) / _TAIL_DF)
    log_proposal = -(_TAIL_DF + twin.size) / 2 * np.log1p((z**2).sum(1) / _TAIL_DF)
    values = np.nan_to_num([target(vector)[0] for vector in laplace.vector + z @ laplace.scale.T], nan=-np.inf)
    log_ratios = np.where(values > laplace.value, -np.inf, values) - log_proposal
    capped = np.minimum(log_ratios, logsumexp(log_ratios) - np.log(n) / 2)
    return float(logsumexp(capped)) + _log_volume(laplace)


def find_map(twin: Twin, modes: Sequence[Mode], hints: Sequence[Named] = ()) -> list[Optimum]:
    """From each mode and then each hint, the maximum of likelihood × prior in the reported parameters: no Jacobian."""
    ascent = Ascent.of(twin, "map")
    ends = [ascent.converge(mode.laplace.vector, mode.laplace.scale) for mode in modes]
    ends += [ascent.converge(twin.coordinates(hint, INSIDE)) for hint in hints]
    return [Optimum.at(twin, end) for end in ends]


def solution_of(twin: Twin, parameters: Named) -> float | None:
    """The log-likelihood to which an ascent of the likelihood alone leads from these parameters."""
    end = Ascent.of(twin, "likelihood").converge(twin.coordinates(parameters))
    return end.value if np.isfinite(end.value) else None


def map_deviations(twin: Twin, parameters: Named) -> Named | None:
    """How far the parameters move along each principal axis at a MAP, in one standard error: (axes, K, ...).

    A parameter's standard error is the norm of its deviations. None if the posterior is flat in some direction.
    """
    laplace = Ascent.of(twin, "map").quadratic(twin.coordinates(parameters))
    if laplace.least_curvature < _CURVED:
        return None
    up = twin.parameters(laplace.vector + _DELTA_STEP * laplace.scale.T)
    down = twin.parameters(laplace.vector - _DELTA_STEP * laplace.scale.T)
    return {name: (up[name] - down[name]) / (2 * _DELTA_STEP) for name in up}
