"""The four checks of estimates against their user's model."""

from collections.abc import Iterator

import numpy as np

import bayes
from comparisons.progress import Progress
from comparisons.user_models.estimate import ModelEstimate
from comparisons.user_models.given import GivenEstimates
from comparisons.user_models.likelihood import same_likelihood, with_claim
from comparisons.user_models.rounding import Unrounded, unrounded
from comparisons.verdict import tolerances
from comparisons.verdict.by_em.further_searches import CROWD
from comparisons.verdict.checks.best_optimum import best_optimum
from comparisons.verdict.checks.evidence import Evidence
from comparisons.verdict.checks.monotone import monotone
from comparisons.verdict.checks.nearest_optimum import NearestOptimum, nearest_optimum
from comparisons.verdict.checks.other_optima import other_optima
from comparisons.verdict.checks.same_optimum import OF_DEGENERATE_FIT, same_optimum
from comparisons.verdict.words import Status
from em import Gaussian, InputError, Parameters, Settings, prepare, solve

_IDLE_ROUNDS, _IDLE_ROUNDS_IN_A_CROWD = 2, 6  # that find no new maximum near the top, before a further search ends
_HOPS_A_COORDINATE, _MOST_HOPS, _HOP_ITERATIONS = 4, 80, 100  # about the work of two rounds


def judge(estimate: ModelEstimate, given: GivenEstimates, progress: Progress) -> tuple[Evidence, float]:
    """With the part of the gain that rounding explains."""
    problem = estimate.problem
    twin, rng = problem.twin, problem.rng

    progress("Comparing the likelihoods", None)
    likelihood_check = same_likelihood(estimate, given)
    history_check = monotone(given.log_likelihoods, problem.noise(estimate.log_likelihood), given.history_noise)

    progress("Maximising in PyMC", None)
    best = Unrounded(estimate.vector)
    if estimate.degenerate:
        nearest = NearestOptimum.staying_at(estimate.parameters, estimate.log_likelihood)
        nearest_check, level = OF_DEGENERATE_FIT, -np.inf
    else:
        nearest = nearest_optimum(estimate, twin, rng)
        if nearest.gain >= tolerances.SAME_OPTIMUM or given.claim:
            best = unrounded(estimate, given)
        nearest_check, level = same_optimum(estimate, nearest, best.forgiven), nearest.log_likelihood

    progress("Searching in PyMC", None)
    starts = [optimum.parameters for optimum in nearest.higher]
    if bayes.has_gaussian_guide(twin.rows):
        starts += _from_gaussian_fit(estimate)
    others = other_optima(estimate, twin, level, starts, _further_search(estimate, level), rng)
    evidence = Evidence(
        estimate=estimate,
        same_likelihood=with_claim(likelihood_check, estimate, given, best, nearest.gain),
        monotone=history_check,
        same_optimum=nearest_check,
        best_optimum=best_optimum(estimate, nearest, others, at_nearest=nearest_check.status == Status.HOLDS),
        nearest=nearest,
        others=others,
    )
    return evidence, best.forgiven


def _further_search(estimate: ModelEstimate, level: float) -> Iterator[Parameters]:
    """The higher optima of a second search, which also moves from the estimate.

    Like EM's searches of a built-in family, it goes on while new optima turn up near `level`.
    """
    problem = estimate.problem
    if not problem.has_mixture:
        yield from _hops(estimate, level)
    search = bayes.Search(problem.twin, problem.rng, estimate.is_sound)
    search.start_from(estimate.parameters)
    known, idle = [level], 0
    while not search.exhausted and idle < (_IDLE_ROUNDS_IN_A_CROWD if len(known) > 1 else _IDLE_ROUNDS):
        search.run_round(on_all_rows=search.rounds == 1)  # once, for what a sample does not show
        idle += 1
        for optimum in search.maxima:
            is_new = min(abs(optimum.value - other) for other in known) > tolerances.SAME_OPTIMUM
            if is_new and optimum.value > level - CROWD:
                known.append(optimum.value)
                idle = 0
                if optimum.value > level:
                    yield optimum.parameters


def _from_gaussian_fit(estimate: ModelEstimate) -> Iterator[Parameters]:
    """Where the groups of EM's own Gaussian fit lead. Its search finds a rare group among many rows."""
    twin = estimate.problem.twin
    try:
        problem = prepare(bayes.guide_columns(twin.rows), Gaussian(), twin.k, counts=twin.counts)
    except InputError:  # the rows are beyond what that family takes
        return
    fit = solve(problem, None, Settings(), estimate.problem.rng)
    if (vector := twin.carried(np.nan_to_num(fit.responsibilities().T), estimate.is_sound)) is not None:
        yield twin.parameters(vector)


def _hops(estimate: ModelEstimate, level: float) -> Iterator[Parameters]:
    """The higher ends of ascents from the estimate with one coordinate drawn anew.

    If a mixture is hidden in the model, that moves a component which another duplicates.
    """
    twin, rng = estimate.problem.twin, estimate.problem.rng
    ascent = bayes.Ascent.of(twin, "likelihood")
    from_pooled = np.linalg.solve(twin.own_axes, estimate.vector)
    for index in rng.permutation(np.tile(np.arange(twin.size), _HOPS_A_COORDINATE))[:_MOST_HOPS]:
        hop = twin.own_axes[:, index] * (rng.standard_normal() - from_pooled[index])
        run = ascent.run(estimate.vector + hop, iterations=_HOP_ITERATIONS)
        if run.value > level + tolerances.SAME_OPTIMUM:
            yield twin.parameters(run.vector)
