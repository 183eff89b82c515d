"""The posterior's distinct modes, their masses, and the MAP."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import batched

import numpy as np
from scipy.special import logsumexp, softmax

from bayes.arrays import Array, Named
from bayes.ascent import Ascent, Quadratic, Run
from bayes.errors import ModelError
from bayes.groupings import random_starts
from bayes.optima import Optimum
from bayes.peaks import distinct
from bayes.regroupings import regroupings
from bayes.samples import could_win, scout
from bayes.starts import Starts
from bayes.twin import INSIDE, Twin

_STARTS, _EMPTY_STARTS = 12, 4  # a mode with much of the mass has a wide basin, so a few starts find it
_SCATTERED_STARTS = 48  # without a mixture, nothing in the rows says where the modes are
_MOVES, _MOST_FURTHER_ROUNDS, _PARENTS = 20, 4, 3  # a mode with a small component has a narrow basin
_CHEAP = 8000  # a dearer twin gets fewer moves: with many rows or columns, few modes come near the best
_SCOUTING_ITERATIONS = 250  # enough to tell which starts head for the same mode
_MOST_CONVERGED = 12  # of the distinct ends, since each costs several estimates of the curvature
_MOST_MODES, _MOST_FURTHER_MODES = 12, 4  # from the search, and from draws; a jump looks at each
_HEAVY, _MOST_REGROUPINGS = 0.01, 36  # a mode with so much of the mass is kept beyond those
_MOST_CARRIED = 8  # of a sample's modes go on to all the rows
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
    hinted = [twin.coordinates(hint, INSIDE) for hint in hints]
    starts = hinted + random_starts(twin, _STARTS, rng)
    starts += random_starts(twin, _EMPTY_STARTS if twin.k > 1 else 0, rng, empty=True)
    sample = scout(twin, rng)
    ends = _with_further_ends(sample, _with_whole_groups(sample, _ends(sample, starts), rng), rng)
    ends = _on_all_rows(twin, sample, ends, hinted)
    if not ends:
        raise ModelError(
            "the posterior has no density at any start that was tried; check that the prior allows the fit"
        )
    maxima = _maxima(ends) or ends[:1]
    heaviest = max(map(_laplace_log_mass, maxima))
    maxima = [end for end in maxima if _laplace_log_mass(end) >= heaviest - _NEGLIGIBLE]
    masses = softmax([_log_mass(twin, end, rng) for end in maxima]) if len(maxima) > 1 else np.ones(1)
    order = [i for i in np.argsort(-masses) if masses[i] > _LEAST_MASS]
    order = order[: max(_MOST_MODES, (masses > _HEAVY).sum())]
    return [Mode(twin.parameters(maxima[i].vector), float(masses[i]), maxima[i]) for i in order]


def with_modes_near(twin: Twin, modes: Sequence[Mode], draws: Array, rng: np.random.Generator) -> Sequence[Mode]:
    """The same sequence, unless some of the draws climb to other modes. Those follow it, with no mass yet."""
    room = _MOST_MODES + _MOST_FURTHER_MODES - len(modes)
    new = further_modes(twin, modes, draws, rng)[:room] if room > 0 else []
    return [*modes, *(Mode(twin.parameters(end.vector), 0.0, end) for end in new)] if new else modes


def further_modes(twin: Twin, modes: Sequence[Mode], starts: Array, rng: np.random.Generator) -> list[Quadratic]:
    """The peaks, beside those of the modes, to which the starts climb."""
    sample = scout(twin, rng)
    ends = _maxima(_on_all_rows(twin, sample, _ends(sample, starts)))
    return distinct(twin, ends, [mode.laplace for mode in modes])


def relative_masses(twin: Twin, peaks: Sequence[Quadratic], unit: Quadratic, rng: np.random.Generator) -> Array:
    """Each one's estimated mass over that of `unit`."""
    weighed = np.array(list(map(_laplace_log_mass, peaks))) > _laplace_log_mass(unit) - _NEGLIGIBLE
    log_masses = np.full(len(peaks), -np.inf)
    for i in np.flatnonzero(weighed).tolist():
        log_masses[i] = _log_mass(twin, peaks[i], rng)
    return np.exp(np.minimum(log_masses - (_log_mass(twin, unit, rng) if weighed.any() else 0), _NEGLIGIBLE))


def _ascent(twin: Twin) -> Ascent:
    return Ascent.of(twin, "modes" if twin.copies else "posterior")


def _usual_copy(twin: Twin, vector: Array) -> Array:
    return twin.coordinates(twin.parameters(vector)) if twin.copies else vector


def _ends(twin: Twin, starts: Iterable[Array], known: Sequence[Quadratic] = ()) -> list[Quadratic]:
    """Where ascents of the posterior end, highest first, apart from the `known` ends."""
    ascent = _ascent(twin)
    runs = distinct(twin, (ascent.run(start, iterations=_SCOUTING_ITERATIONS) for start in starts), known)
    promising = _promising(twin, runs, known)[:_MOST_CONVERGED]
    return distinct(twin, (ascent.converge(_usual_copy(twin, run.vector)) for run in promising), known)


def _promising[T: (Run, Quadratic)](twin: Twin, ends: Sequence[T], known: Sequence[Quadratic] = ()) -> list[T]:
    """Those that could have some mass, if a component of theirs were as loose as its prior, on a sample too."""
    leaders: list[Run | Quadratic] = [*ends[:1], *known[:1]]
    if not leaders:
        return []
    leader = max(leaders, key=lambda end: end.value)
    volume = twin.size / twin.k * np.log(1 + twin.counts.sum())
    return [end for end in ends if could_win(twin, end.vector, leader.vector, leader.value - end.value - volume)]


def _with_whole_groups(twin: Twin, ends: list[Quadratic], rng: np.random.Generator) -> list[Quadratic]:
    starts = [twin.coordinates(twin.summaries.rough(own)) for own in regroupings(Starts(twin, rng), _MOST_REGROUPINGS)]
    for some in batched(starts, _MOST_CONVERGED):
        ends = distinct(twin, [*ends, *_ends(twin, some, ends)])
    return ends


def _with_further_ends(twin: Twin, ends: list[Quadratic], rng: np.random.Generator) -> list[Quadratic]:
    """Rounds of further starts, for as long as they lead to further modes with some mass."""
    for _ in range(_MOST_FURTHER_ROUNDS):
        parents = sorted(_maxima(ends), key=_laplace_log_mass, reverse=True)[:_PARENTS]
        new = _ends(twin, _further_starts(twin, parents, rng), ends)
        ends = distinct(twin, [*ends, *new])
        least = _laplace_log_mass(parents[0]) + np.log(_LEAST_MASS) if parents else -np.inf
        if not any(_laplace_log_mass(end) > least for end in _maxima(new)):
            break
    return ends


@np.errstate(all="ignore")
def _further_starts(twin: Twin, parents: Sequence[Quadratic], rng: np.random.Generator) -> list[Array]:
    """Components of the parents are put elsewhere. With one component every grouping is the same, so the twin says."""
    if twin.k == 1:
        return next(twin.other_starts(_SCATTERED_STARTS, rng, is_sound=lambda _: True))
    n = round(_MOVES * min(twin.share_of_starts, _CHEAP / twin.cost)) if parents else 0
    groupings = Starts(twin, rng).moves([Optimum.at(twin, parent) for parent in parents], n)
    return [twin.coordinates(twin.summaries.rough(grouping)) for grouping in groupings]


def _on_all_rows(twin: Twin, sample: Twin, ends: list[Quadratic], hints: Sequence[Array] = ()) -> list[Quadratic]:
    """Where the best of a sample's ends lead, and the hints, whose modes a sample may not show."""
    if sample is twin:
        return ends
    promising = _promising(sample, [end for end in ends if end.converged]) or ends[:1]
    ascent = _ascent(twin)
    carried = [ascent.converge(end.vector, end.scale) for end in promising[:_MOST_CARRIED]]
    return distinct(twin, [*carried, *map(ascent.converge, hints)])


def _maxima(ends: Iterable[Quadratic]) -> list[Quadratic]:
    return [end for end in ends if end.converged and not end.curves_upward]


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
